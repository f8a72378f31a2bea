// Package first, when the cordon command imports it, takes a plain `cordon exec`
// the quick way before other packages have initialised. Where it cannot, the
// program starts as usual. Each import here delays that.
package first
