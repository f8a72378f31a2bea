// Package headstart, when the cordon command imports it, begins the work of the
// two command lines that wrap each tool call, before other packages have
// initialised. Each import here delays that, strings and fmt included.
package headstart
