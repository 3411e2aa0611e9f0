import { inject, onTestFinished } from "vitest";
import { AwsAccount } from "../sandbox/aws/account.ts";
import { Gateway } from "../sandbox/aws/gateway.ts";
import { LightInstances } from "../sandbox/aws/light-instances.ts";
import { LightSecrets } from "../sandbox/aws/light-secrets.ts";
import { ManualClock } from "../sandbox/manual-clock.ts";

/** An account with the benchmark's stores of instances and secrets. */
export async function lightAccount() {
  const [clock, launched]: [ManualClock, string[]] = [new ManualClock(), []];
  const gateway = await new Gateway(inject("sandbox").motoUrl, clock, {}, (backend) => ({
    instances: new LightInstances(backend, (id) => launched.push(id)),
    others: [new LightSecrets(backend)],
  })).start();
  onTestFinished(() => gateway.stop());
  return { account: new AwsAccount(gateway), clock, launched };
}
