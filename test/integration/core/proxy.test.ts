import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, inject, onTestFinished, test, vi } from "vitest";
import { managerCredentials } from "../../../providers/aws/client/credentials.ts";
import { awsProvider } from "../../../providers/aws/provider.ts";
import { Clients } from "../../../providers/gcp/client/clients.ts";
import { loadKubeconfig } from "../../../src/kube/kubeconfig.ts";
import { bypassesProxy, proxyAgent } from "../../../src/kube/proxy.ts";
import { Transport } from "../../../src/kube/transport.ts";
import { ManualClock } from "../../sandbox/manual-clock.ts";
import { writeKubeconfig } from "../../sandbox/kubernetes.ts";
import { listenOnLoopback, scratchFolder } from "../../sandbox/processes.ts";
import { awsCluster, CREDENTIALS, messageOf, NLB } from "../../support/aws-world.ts";
import { newNamespace, World } from "../../support/world.ts";

/** It leads `kube.invalid` to that port on loopback, and refuses every other tunnel. */
async function startProxy() {
  const tunnels: string[] = [];
  const server = createServer().on("connect", ({ url = "", headers }, client) => {
    tunnels.push(`${atob(headers["proxy-authorization"]?.split(" ")[1] ?? "")}@${url}`);
    const [host, port] = url.split(":");
    client.on("error", () => {});
    if (host !== "kube.invalid") return void client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(connect(Number(port), "127.0.0.1").on("error", () => {})).pipe(client);
  });
  vi.stubEnv("HTTPS_PROXY", `http://me:pass@127.0.0.1:${await listenOnLoopback(server)}`);
  vi.stubEnv("NO_PROXY", "10.0.0.0/8");
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close();
  });
  return tunnels;
}

test("an API server is reached through one tunnel, and its certificate is checked", async () => {
  const tunnels = await startProxy();
  const config = loadKubeconfig(writeKubeconfig(inject("sandbox").admin));
  const { port } = new URL(config.clusters[0]!.server);
  Object.assign(config.clusters[0]!, {
    server: `https://kube.invalid:${port}`,
    tlsServerName: "sandbox-apiserver",
  });
  const transport = new Transport(config);
  onTestFinished(() => transport.close());
  for (const name of ["default", "kube-system"]) {
    const request = {
      method: "GET",
      path: `/api/v1/namespaces/${name}`,
      timeoutMs: 30_000,
    } as const;
    expect(await transport.json(request)).toMatchObject({ metadata: { name } });
  }
  expect(tunnels).toEqual([`me:pass@kube.invalid:${port}`]);
});

test("AWS, its token service and Compute Engine are asked for through the proxy, and loopback is not", async () => {
  const tunnels = await startProxy();
  const provider = awsProvider({ endpoint: "https://aws.invalid", credentials: CREDENTIALS });
  const world = await new World(await newNamespace(), provider, new ManualClock()).start();
  await world.addCluster(NLB);
  expect(await messageOf(world, awsCluster, "demo")).toMatch(/^CloudUnavailable: .*403/);

  const token = join(scratchFolder(), "token");
  writeFileSync(token, "token");
  vi.stubEnv("AWS_ACCESS_KEY_ID", undefined);
  vi.stubEnv("AWS_WEB_IDENTITY_TOKEN_FILE", token);
  vi.stubEnv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/manager");
  vi.stubEnv("AWS_ENDPOINT_URL_STS", "https://sts.invalid");
  await expect(managerCredentials("us-east-1")).rejects.toThrow("403");

  const networks: any = new Clients(new URL("https://compute.invalid"), 30_000).for(
    {
      collection: "networks",
    } as any,
    "get",
  );
  await expect(networks.get({ project: "p", network: "n" })).rejects.toThrow("403");
  expect(new Set(tunnels)).toEqual(
    new Set(["aws", "sts", "compute"].map((host) => `me:pass@${host}.invalid:443`)),
  );
});

test.each([
  ["10.96.0.0/12, .svc", "10.96.0.1", true],
  ["10.96.0.0/12", "10.112.0.1", false],
  ["fd00::/8", "[fd00::1]", true],
  ["Example.com", "api.example.com", true],
  ["example.com", "notexample.com", false],
  [".example.com", "example.com", false],
  ["*.example.com", "api.example.com", true],
  ["example.com:6443", "example.com", false],
  ["example.com:443", "example.com", true],
  ["*", "example.com", true],
  ["", "::1", true],
])("with NO_PROXY=%s, %s is reached directly: %s", (NO_PROXY, host, direct) => {
  expect(bypassesProxy(host, 443, { NO_PROXY })).toBe(direct);
});

test("a proxy that cannot be used is refused, and its password is not quoted", () => {
  expect(() => proxyAgent({}, { https_proxy: "socks5://me:secret@proxy.invalid" })).toThrow(
    /^HTTPS_PROXY must be an http:\/\/ or https:\/\/ URL, or a host and a port$/,
  );
});
