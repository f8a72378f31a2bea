// Package native sandboxes with the Linux kernel alone. Its tiers are
// namespaces and, for hosts that refuse user namespaces, landlock.
package native

// Name is the backend's name in --backend.
const Name = "native"

// TierVariable forces one tier.
const TierVariable = "CORDON_NATIVE_TIER"
