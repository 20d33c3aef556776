//! Triton and Inductor caches, built again for other GPUs and compilers.
