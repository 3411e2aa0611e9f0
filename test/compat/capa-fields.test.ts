import { expect, test } from "vitest";
import { awsProvider } from "../../providers/aws/provider.ts";
import { toCrd } from "../../src/kube/kind.ts";
import { specFieldsOf } from "./crd-fields.ts";
import { upstreamObjects } from "./upstream.ts";

test.each(awsProvider().kinds)(
  "$kind has every spec field of CAPA's, with its type, default and choices",
  (kind) => {
    const [theirs] = upstreamObjects(`capa/crds/${kind.plural}.yaml`);
    const ours: any = toCrd(kind);
    expect(specFieldsOf(ours)).toEqual(specFieldsOf(theirs));
    expect([ours.spec.names, ours.spec.scope]).toEqual([theirs.spec.names, theirs.spec.scope]);
  },
);
