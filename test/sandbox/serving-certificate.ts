import "reflect-metadata";
import { KeyObject } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as x509 from "@peculiar/x509";
import { newKeys, P256 } from "./client-ca.ts";

/** Loopback, and the first of the service range, as in kube-apiserver's own certificate. */
const ADDRESSES = ["127.0.0.1", "10.96.0.1"];

/**
 * Under the names that kube-apiserver looks for in its `--cert-dir`. It would make an RSA key, which
 * costs several times as much at each of a suite's thousands of connections.
 */
export async function writeServingCertificate(folder: string) {
  const keys = await newKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: "CN=sandbox-apiserver",
    keys,
    signingAlgorithm: P256,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.SubjectAlternativeNameExtension(ADDRESSES.map((value) => ({ type: "ip", value }))),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  writeFileSync(join(folder, "apiserver.key"), key);
  writeFileSync(join(folder, "apiserver.crt"), `${certificate.toString("pem")}\n`);
}
