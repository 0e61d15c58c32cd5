import { SECOND } from '../../shared/core/clock.ts';
import { READINESS_GATE } from '../../shared/model/kubernetes.ts';
import type { VirtualClock } from './clock.ts';
import { launchPod, type Site } from './fixtures.ts';

export interface RolloutOptions {
  gated: boolean;
  /** How long an old pod goes on serving once it is told to stop. */
  preStopMs: number;
  /** Gets the address of each old pod that has just stopped. */
  onStop?: (address: string) => void;
}

export const STARTUP_MS = 5 * SECOND;

/** A Deployment's default rollout of a few pods that select `app: NAME`: an old pod stops once its successor is Ready. */
export async function rollOut(site: Site & { clock: VirtualClock }, app: string, options: RolloutOptions) {
  const { cluster, clock } = site;
  const isReady = (name: string) =>
    cluster
      .pod(name)!
      .status.conditions.some(({ type, status }: any) => type === 'Ready' && status === 'True');
  for (const { metadata, status } of cluster.pods().filter((pod) => pod.metadata.labels?.app === app)) {
    const name = `${metadata.name}-next`;
    launchPod(site, {
      name,
      labels: { app },
      gates: options.gated ? [READINESS_GATE] : undefined,
      containersReady: false,
    });
    await clock.sleep(STARTUP_MS);
    cluster.setContainersReady(name, true);
    while (!isReady(name)) await clock.sleep(SECOND);
    cluster.terminatePod(metadata.name);
    clock.after(options.preStopMs, () => {
      cluster.removePod(metadata.name);
      options.onStop?.(status.podIP);
    });
  }
}
