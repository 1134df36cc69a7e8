"""A runtime safety monitor that checks perception's output, and slows the vehicle when that cannot be trusted."""

from pkgutil import extend_path

# The generated `msg` package is installed apart from the source tree, which would otherwise hide it.
__path__ = extend_path(__path__, __name__)
__version__ = "0.2.0"
