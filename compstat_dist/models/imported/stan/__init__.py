"""Stan programs, compiled into shared libraries."""
