import tls from "node:tls";

// Workers open thousands of connections to the sandbox, and some systems put a slow curve first.
tls.DEFAULT_ECDH_CURVE = "X25519:P-256";
