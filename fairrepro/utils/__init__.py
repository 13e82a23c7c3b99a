"""Input checks, file output, JIT compilation and threading, for every other subpackage."""
