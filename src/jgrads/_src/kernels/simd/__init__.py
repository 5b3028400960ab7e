"""Native CPU kernels: written in Python, compiled by llvmlite, and called through `jax.ffi`.

`language`, `job`, `handler`, `compiler` and `launch` are the runtime, and `choice` decides where a
kernel may run. The other modules are kernels. All of them import without llvmlite.
"""
