import { tagResource } from '../aws/resources.ts';
import { ConfigurationError, Failure, messageOf } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { releaseService } from '../kube/writes.ts';
import type { Service } from '../model/kubernetes.ts';
import { fullName, isClaimed, isReady } from '../model/service.ts';
import { TAG } from '../model/tags.ts';
import type { Resource } from '../ownership/resources.ts';
import { accessOf, askCluster, type CollectRuntime, readVpc } from './collect.ts';
import { resourceSetOf } from './orphans.ts';

export interface Released {
  service: string;
  resources: Resource[];
  result: 'released' | 'unchanged' | 'planned' | 'failed';
  error?: string;
}

export interface Release {
  services: Released[];
  /** The Services that are gone and have left something, which is a sweep's business. */
  orphans: string[];
}

/** Lets go of every Service. Targets, rules and addresses stay as they are, so traffic goes on flowing. */
export async function release(
  runtime: CollectRuntime,
  ctx: CallContext,
  { dryRun = false, force = false } = {},
): Promise<Release> {
  const { clusterName, vpcId } = runtime.settings;
  const aws = accessOf(runtime, ctx);
  const { allOwned, vpcInventory, inventory } = await readVpc(runtime, ctx);
  const { snapshot, services, failure } = await askCluster(runtime, ctx, inventory);
  if (!snapshot) {
    throw failure ?? new Failure('blocked', `EKS has no cluster ${clusterName}. Use berth teardown.`);
  }
  const { kube, uid } = snapshot.cluster;

  const own = allOwned.filter(({ cluster }) => cluster.uid === uid);
  const serving = services.find(isReady);
  if (serving && own.length === 0 && !force) {
    throw new ConfigurationError(
      `Service ${fullName(serving)} is served by berth, but nothing in ${vpcId} is tagged for ${clusterName} and this cluster. ` +
        'Check --cluster-name and --vpc-id, or pass --force if the load balancers are gone.',
    );
  }

  const time = new Date(ctx.clock.now()).toISOString();
  const letGo = async (service: Service, resources: Resource[]): Promise<Released['result']> => {
    const untagged = resources.filter(({ tags }) => !(TAG.retained in tags));
    if (untagged.length === 0 && !isClaimed(service)) return 'unchanged';
    if (dryRun) return 'planned';
    // The tag comes first: a Service that is being deleted goes with its finalizer, and would leave an orphan.
    for (const resource of untagged) await tagResource(aws, resource, { [TAG.retained]: `released ${time}` });
    if (isClaimed(service)) await releaseService(kube, service);
    runtime.log.info('Released the Service', { key: fullName(service) });
    return 'released';
  };

  const results: Released[] = [];
  for (const each of services) {
    const service = fullName(each);
    const found = own.find((candidate) => candidate.service === service);
    if (!found && !isClaimed(each)) continue;
    const resources = found ? resourceSetOf(found, vpcInventory).resources : [];
    try {
      results.push({ service, resources, result: await letGo(each, resources) });
    } catch (error) {
      results.push({ service, resources, result: 'failed', error: messageOf(error) });
    }
  }

  const present = new Set(services.map(fullName));
  return {
    services: results,
    orphans: own.flatMap(({ service }) => (service && !present.has(service) ? service : [])),
  };
}
