# Compile-time constants of the XYB kernel.

cdef enum:
    CONE_COUNT = 3  # long, medium and short wavelength
    # A row of the opsin matrix holds the red, green and blue coefficients of one cone, and then the bias.
    OPSIN_COLUMN_COUNT = 4
    OPSIN_MATRIX_SIZE = CONE_COUNT * OPSIN_COLUMN_COUNT
    LONG_CONE_OFFSET = 0
    MEDIUM_CONE_OFFSET = OPSIN_COLUMN_COUNT
    SHORT_CONE_OFFSET = 2 * OPSIN_COLUMN_COUNT
