//! Turns bash text into effects.
