"""The kernels, in a file for each topic. Each ends by itself, and has one defined result."""
