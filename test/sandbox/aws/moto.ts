import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePorts, Program, scratchFolder } from "../processes.ts";
import type { Programs } from "../programs.ts";

/** Made-up images, named and owned like those that the CAPA project and Canonical publish. */
export const IMAGES = {
  older: image("ami-000000000000000a1", "v1.34.3-100", "2026-01-01"),
  current: image("ami-000000000000000a2", "v1.34.3-200", "2026-02-01"),
  arm: image("ami-000000000000000a3", "v1.34.3-300", "2026-03-01", "arm64"),
  upgrade: image("ami-000000000000000a4", "v1.35.0-100", "2026-04-01"),
  flatcar: {
    ...image("ami-000000000000000a5", "", "2026-02-01"),
    name: "capa-ami-flatcar-stable-v1.34.3-100",
  },
  bastion: {
    ...image("ami-000000000000000a6", "", "2026-02-01"),
    name: "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260201",
    owner_id: "099720109477",
  },
};

function image(id: string, suffix: string, day: string, architecture = "x86_64") {
  return {
    ami_id: id,
    name: `capa-ami-ubuntu-24.04-${suffix}`,
    owner_id: "819546954734",
    creation_date: `${day}T00:00:00.000Z`,
    architecture,
    public: true,
    virtualization_type: "hvm",
    root_device_type: "ebs",
  };
}

export async function startMoto(programs: Programs) {
  const images = join(scratchFolder(), "images.json");
  writeFileSync(images, JSON.stringify(Object.values(IMAGES)));
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}`;
  const program = new Program(
    programs.moto_server,
    ["--host", "127.0.0.1", "--port", String(port)],
    {
      PYTHONPATH: join(import.meta.dirname, "moto-tuning"),
      PYTHONDONTWRITEBYTECODE: "1",
      MOTO_AMIS_PATH: images,
      MOTO_ENABLE_AMI_VALIDATION: "true",
      MOTO_ENABLE_KEYPAIR_VALIDATION: "true",
      MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION: "true",
    },
  );
  // moto loads a service at its first call, which for EC2 takes seconds.
  const warmUp = {
    method: "POST",
    headers: {
      authorization: "AWS4-HMAC-SHA256 Credential=sandbox/20260101/us-east-1/ec2/aws4_request",
    },
    body: new URLSearchParams({ Action: "DescribeVpcs", Version: "2016-11-15" }),
  };
  await program.until(async () => (await fetch(url, warmUp)).ok);
  return { url, pid: program.pid, stop: () => program.stop() };
}
