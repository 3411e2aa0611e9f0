import parse from "parse-duration";

const KUBERNETES_DURATION = /^(0|(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+)$/;

/** Milliseconds in a duration such as `90s` or `1h30m`; undefined when it is not one. */
export function parseDuration(text: string): number | undefined {
  return KUBERNETES_DURATION.test(text) ? (parse(text) ?? undefined) : undefined;
}
