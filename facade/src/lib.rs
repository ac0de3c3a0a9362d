//! A web engine in which one stuck endpoint cannot sink the rest.
