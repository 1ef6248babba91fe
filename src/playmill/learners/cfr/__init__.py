"""Deep CFR (Brown and others, 2019), with many traversals interleaved."""
