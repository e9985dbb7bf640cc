// Opens a public header, which epilogue.inc closes. What lies between, xsimd and Hana too, is shielded from the
// user's build.

// The macros of <complex.h>, Qt and <windows.h>.
#pragma push_macro("I")
#undef I
#pragma push_macro("complex")
#undef complex
#pragma push_macro("emit")
#undef emit
#pragma push_macro("signals")
#undef signals
#pragma push_macro("slots")
#undef slots
#pragma push_macro("foreach")
#undef foreach
#pragma push_macro("forever")
#undef forever
#pragma push_macro("min")
#undef min
#pragma push_macro("max")
#undef max

// Extents are signed, wider types are taken on purpose, and any of our names may be a user's global.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdouble-promotion"
#pragma GCC diagnostic ignored "-Wshadow"
#pragma GCC diagnostic ignored "-Wsign-conversion"
