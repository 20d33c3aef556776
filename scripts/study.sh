#!/bin/sh
# Another name for `tilespill reproduce`.
exec "${TILESPILL_BIN:-tilespill}" reproduce "$@"
