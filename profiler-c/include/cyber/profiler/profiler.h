// The path by which source files that were written for Apollo include the macros.
#include "../../profiler.h"
