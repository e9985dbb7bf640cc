// Undoes prologue.inc.
#pragma GCC diagnostic pop
#pragma pop_macro("I")
#pragma pop_macro("complex")
#pragma pop_macro("emit")
#pragma pop_macro("signals")
#pragma pop_macro("slots")
#pragma pop_macro("foreach")
#pragma pop_macro("forever")
#pragma pop_macro("min")
#pragma pop_macro("max")
