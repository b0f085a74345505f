# Compile-time constants of the denoising kernel. Tolerances are 8-bit levels of one RGB channel.

cdef enum:
    BLOCK_SIZE = 8
    TILE_SIZE = 32
    # A pixel may differ by this much in a flat block. Less lets chroma noise through; more hides faint text.
    FLAT_TOLERANCE = 6
    # Ringing grows with the contrast of a block, which also masks it. The maximum bounds the error at an edge.
    CONTRAST_DIVISOR = 3
    MAX_TOLERANCE = 64
    # The same for a block's mean absolute difference. More lets slowly moving texture lag visibly.
    FLAT_MAD_TOLERANCE = 2
    MAD_CONTRAST_DIVISOR = 28
    # A keyframe shifts a flat area by up to one YUV level, which is two RGB levels. A larger shift is a fade.
    MEAN_TOLERANCE = 2
    # A tile that has become exactly flat is updated if it retains more contrast than this, as after a fade-out.
    # For a single block, that rule would repaint the ringing beside static text.
    RESIDUE_TOLERANCE = 3
