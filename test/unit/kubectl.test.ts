import { expect, test } from "vitest";
import { awsProvider } from "../../providers/aws/provider.ts";
import { byohProvider } from "../../providers/byoh/provider.ts";
import { gcpProvider } from "../../providers/gcp/provider.ts";
import { toCrd } from "../../src/kube/kind.ts";

test.each([awsProvider(), gcpProvider(), byohProvider()].flatMap(({ kinds }) => kinds))(
  "kubectl has columns for $kind that name real fields, and text for each field of its spec",
  (kind) => {
    const [{ additionalPrinterColumns: columns, schema }] = (toCrd(kind) as any).spec.versions;
    const root = schema.openAPIV3Schema;
    expect(columns.length).toBeGreaterThan(1);
    for (const { jsonPath } of columns.filter(
      (each: any) => !each.jsonPath.startsWith(".metadata"),
    )) {
      const steps = jsonPath
        .replace(/\[.*?\]/g, "")
        .split(".")
        .slice(1);
      const field = steps.reduce(
        (at: any, step: string) => (at?.items ?? at)?.properties?.[step],
        root,
      );
      expect(field, jsonPath).toBeDefined();
    }
    const { spec } = root.properties;
    const fields = (spec.properties.template?.properties.spec ?? spec).properties;
    expect(Object.keys(fields).filter((name) => !fields[name].description)).toEqual([]);
  },
);
