"""All that numba compiles: arrays in, arrays out, and nothing imported from outside this folder."""
