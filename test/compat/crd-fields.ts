/** One line for each field: its path, type, default and choices. */
function fieldsOf(schema: any, path: string): string[] {
  const { type, default: usual, enum: choices = schema.allOf?.[0].enum } = schema;
  // The API server fills defaults in before it validates, so a field that has one is never missing.
  const needs = (schema.required ?? []).filter(
    (name: string) => !("default" in schema.properties[name]),
  );
  const inner = schema.items ?? schema.additionalProperties;
  return [
    `${path} ${type} default=${JSON.stringify(usual)} of=${choices?.toSorted()} needs=${needs.toSorted()}`,
    ...(inner ? fieldsOf(inner, `${path}[]`) : []),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, child]) =>
      fieldsOf(child, `${path}.${name}`),
    ),
  ].toSorted();
}

export const specFieldsOf = (crd: any) =>
  fieldsOf(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec, "spec");
