//! Values as bytes on the socket. Both ends come from one build, so the form needs no version.

use std::io::{self, Read, Write};

/// A value that can cross the socket.
pub trait Wire: Sized {
    /// Writes it.
    fn put(&self, to: &mut impl Write) -> io::Result<()>;

    /// Reads what [`Wire::put`] wrote.
    fn take(from: &mut impl Read) -> io::Result<Self>;

    /// Writes several. Bytes do that in one step.
    fn put_all(items: &[Self], to: &mut impl Write) -> io::Result<()> {
        items.iter().try_for_each(|item| item.put(to))
    }

    /// Reads several. The count is not trusted with an allocation.
    fn take_all(count: u64, from: &mut impl Read) -> io::Result<Vec<Self>> {
        (0..count).map(|_| Self::take(from)).collect()
    }
}

impl Wire for u8 {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        to.write_all(&[*self])
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        let mut byte = [0];
        from.read_exact(&mut byte)?;
        Ok(byte[0])
    }

    fn put_all(items: &[Self], to: &mut impl Write) -> io::Result<()> {
        to.write_all(items)
    }

    fn take_all(count: u64, from: &mut impl Read) -> io::Result<Vec<Self>> {
        let mut bytes = Vec::new();
        from.take(count).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == count { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Wire for u64 {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        to.write_all(&self.to_le_bytes())
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        from.read_exact(&mut bytes)?;
        Ok(Self::from_le_bytes(bytes))
    }
}

impl Wire for u32 {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        u64::from(*self).put(to)
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        u64::take(from)?.try_into().map_err(io::Error::other)
    }
}

impl Wire for () {
    fn put(&self, _: &mut impl Write) -> io::Result<()> {
        Ok(())
    }

    fn take(_: &mut impl Read) -> io::Result<Self> {
        Ok(())
    }
}

impl Wire for bool {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        u8::from(*self).put(to)
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        Ok(u8::take(from)? != 0)
    }
}

impl Wire for [u32; 3] {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        u32::put_all(self, to)
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        Ok([u32::take(from)?, u32::take(from)?, u32::take(from)?])
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        (self.len() as u64).put(to)?;
        T::put_all(self, to)
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        let count = u64::take(from)?;
        T::take_all(count, from)
    }
}

impl Wire for String {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        self.as_bytes().to_vec().put(to)
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        Self::from_utf8(Vec::take(from)?).map_err(io::Error::other)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, to: &mut impl Write) -> io::Result<()> {
        self.is_some().put(to)?;
        T::put_all(self.as_slice(), to)
    }

    fn take(from: &mut impl Read) -> io::Result<Self> {
        if bool::take(from)? { T::take(from).map(Some) } else { Ok(None) }
    }
}

/// Defines structs that cross the socket field by field.
macro_rules! records {
    ($($(#[$about:meta])* pub struct $name:ident { $($(#[$about_field:meta])* pub $field:ident: $kind:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$about_field])* pub $field: $kind,)* }

        impl $crate::Wire for $name {
            fn put(&self, to: &mut impl std::io::Write) -> std::io::Result<()> {
                $(self.$field.put(to)?;)*
                Ok(())
            }

            fn take(from: &mut impl std::io::Read) -> std::io::Result<Self> {
                Ok(Self { $($field: <$kind as $crate::Wire>::take(from)?,)* })
            }
        }
    )*};
}

/// Defines enums that cross the socket as a variant's number and its one value.
macro_rules! messages {
    ($($(#[$about:meta])* pub enum $name:ident { $($(#[$about_variant:meta])* $variant:ident($kind:ty) = $number:literal,)* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$about_variant])* $variant($kind),)* }

        impl $crate::Wire for $name {
            fn put(&self, to: &mut impl std::io::Write) -> std::io::Result<()> {
                match self {
                    $(Self::$variant(value) => {
                        u8::put(&$number, to)?;
                        value.put(to)
                    })*
                }
            }

            fn take(from: &mut impl std::io::Read) -> std::io::Result<Self> {
                match u8::take(from)? {
                    $($number => <$kind as $crate::Wire>::take(from).map(Self::$variant),)*
                    _ => Err(std::io::ErrorKind::InvalidData.into()),
                }
            }
        }
    )*};
}

pub(crate) use {messages, records};
