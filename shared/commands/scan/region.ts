import { compact, once, uniq } from 'es-toolkit';
import pMap from 'p-map';
import { listScalingGroups } from '../../aws/cluster-traces.ts';
import { paced } from '../../aws/limiter.ts';
import { readTraffic, type Traffic } from '../../aws/metrics.ts';
import { CALLS_AT_ONCE, listElb, listVpcOwners } from '../../aws/region.ts';
import { messageOf } from '../../core/failure.ts';
import { balancersIn } from '../../model/resources.ts';
import type { Place, RegionContext, ScanClients, ScanContext } from './context.ts';
import { reportCluster, type ScannedCluster } from './report.ts';
import { scanVpc } from './vpc.ts';

/** Throws if the listings fail. A later failure goes into `reasons`, and the rest is still scanned. */
export async function scanRegion(
  context: ScanContext,
  place: Place,
  clients: ScanClients,
): Promise<{ clusters: ScannedCluster[]; reasons: string[] }> {
  const { ctx, log } = context;
  const aws = { ...paced(ctx), ...clients };
  const elb = await listElb(aws);
  const vpcOwners = await listVpcOwners(aws);
  const scalingGroups = once(() => listScalingGroups(ctx, clients.autoScaling));
  const region: RegionContext = { ...context, ...place, aws, elb, vpcOwners, scalingGroups };

  // A target group can outlive its VPC.
  const used = [...elb.loadBalancers, ...elb.targetGroups, ...elb.classic].map(({ vpcId }) => vpcId);
  const reasons: string[] = [];
  const scanOne = (vpcId: string): ReturnType<typeof scanVpc> =>
    scanVpc(region, vpcId).catch((error: unknown) => {
      reasons.push(messageOf(error));
      return [];
    });
  const vpcIds = uniq(compact([...vpcOwners.keys(), ...used]));
  const clusters = (await pMap(vpcIds, scanOne, { concurrency: CALLS_AT_ONCE })).flat();

  const findings = clusters.flatMap((each) => each.findings);
  const balancers = findings.flatMap(({ resources }) => balancersIn(resources));
  const traffic = await readTraffic(ctx, clients.cloudWatch, balancers).catch((error: unknown) => {
    log.warn(`No traffic figures for ${place.account} in ${place.region}: ${messageOf(error)}`);
    return new Map<string, Traffic>();
  });
  return {
    clusters: clusters.map((each) => reportCluster(region, each, traffic)),
    reasons: uniq([...reasons, ...clusters.flatMap(({ failure }) => failure?.message ?? [])]),
  };
}
