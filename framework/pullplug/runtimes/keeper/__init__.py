"""The process that owns a lab's servers and ends them when pytest goes away."""
