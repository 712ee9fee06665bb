// What printed kernels call. Where C++ leaves a case undefined, these do what XLA does.
#ifdef __CUDACC__
#define INLINE __device__ __forceinline__
#else
#include <cmath>
#include <cstring>
using namespace std;
#define INLINE static inline
#endif
#define ANY template <class T> INLINE
typedef unsigned long long u64;

template <class T, class S> INLINE T bits_(S s) { T t; memcpy(&t, &s, sizeof t); return t; }
ANY bool signed_() { return T(-1) < T(0); }
ANY T top_() { return T(~0ull >> (64 - 8 * sizeof(T) + signed_<T>())); }
ANY T max_(T a, T b) { return a > b || a != a ? a : b; }
ANY T min_(T a, T b) { return a < b || a != a ? a : b; }
ANY T sign_(T a) { return a > 0 ? T(1) : a < 0 ? T(-1) : a; }
ANY bool finite_(T a) { return a - a == 0; }
ANY unsigned clip_(T i, unsigned top) { return i < 0 ? 0 : (u64)i > top ? top : (unsigned)i; }
ANY bool within_(T i, unsigned top) { return i >= 0 && (u64)i <= top; }

// Whole numbers wrap around, and their division never traps.
ANY T abs_(T a) { return a < 0 ? T(0 - (u64)a) : a; }
ANY T div_(T a, T b) { return b == 0 ? T(-1) : signed_<T>() && b == T(-1) ? T(0 - (u64)a) : a / b; }
ANY T rem_(T a, T b) { return b == 0 ? a : signed_<T>() && b == T(-1) ? 0 : a % b; }
ANY T left_(T a, T n) { return (u64)n >= 8 * sizeof(T) ? 0 : T((u64)a << n); }
ANY T right_(T a, T n) {
  return (u64)n >= 8 * sizeof(T) ? 0 : T(((u64)a & (~0ull >> (64 - 8 * sizeof(T)))) >> n);
}
template <class T, class S> INLINE T whole_(S a) {
  const T top = top_<T>(), bottom = T(~top);
  return a != a ? 0 : a >= (S)top ? top : a <= (S)bottom ? bottom : (T)a;
}
