# Under its own name, because Cython infers double for a variable that is assigned a plain float.
ctypedef float float32

cdef enum:
    BLOCK_WIDTH = 64
    BLOCK_HEIGHT = 16
    MARGIN = 2
    PLANE_WIDTH = 68
    PLANE_HEIGHT = 20
    PLANE_SIZE = 1360
