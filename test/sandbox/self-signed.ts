import "reflect-metadata";
import { KeyObject, subtle } from "node:crypto";
import { writeFileSync } from "node:fs";
import * as x509 from "@peculiar/x509";

export const P256 = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
/** As Kubernetes' signer does, for clocks that differ. */
export const BACKDATED_MS = 5 * 60_000;

export function newKeys() {
  return subtle.generateKey(P256, true, ["sign", "verify"]);
}

/** A CA in `stem.crt` and `stem.key`, which can also serve at `addresses`. */
export async function writeSelfSigned(stem: string, name: string, addresses: string[] = []) {
  const keys = await newKeys();
  const names = addresses.map((value) => ({ type: "ip" as const, value }));
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name,
    keys,
    signingAlgorithm: P256,
    notBefore: new Date(Date.now() - BACKDATED_MS),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  const files = { cert: `${stem}.crt`, key: `${stem}.key` };
  writeFileSync(files.cert, `${certificate.toString("pem")}\n`);
  writeFileSync(
    files.key,
    KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }),
  );
  return files;
}
