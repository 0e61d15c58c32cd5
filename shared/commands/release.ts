import { compact, difference } from 'es-toolkit';
import { unlessGone } from '../aws/call.ts';
import { addTags } from '../aws/tags.ts';
import type { AwsRuntime } from '../cluster/connect.ts';
import { ConfigurationError, Failure, messageOf } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { releaseService } from '../kube/writes.ts';
import { fullName } from '../model/kubernetes.ts';
import { type Resource, type ResourceSet, serviceOf } from '../model/resources.ts';
import { isClaimed, isReady, type Service } from '../model/service.ts';
import { TAG } from '../model/tags.ts';
import { read } from '../orphans/collect.ts';
import { markable } from '../orphans/marks.ts';

export interface Released {
  service: string;
  resources: Resource[];
  result: 'released' | 'unchanged' | 'planned' | 'failed';
  error?: string;
}

export interface Release {
  services: Released[];
  /** Deleted Services that have left resources behind. Only a sweep removes those. */
  orphans: string[];
}

/** Stops managing every Service. Targets, rules and addresses stay as they are, so traffic goes on flowing. */
export async function release(
  runtime: AwsRuntime,
  ctx: CallContext,
  { dryRun = false, force = false } = {},
): Promise<Release> {
  const { clusterName, vpcId } = runtime.settings;
  const { inventory, sets, snapshot, services, failure } = await read(runtime, ctx);
  if (!snapshot) {
    throw failure ?? new Failure('blocked', `EKS has no cluster ${clusterName}. Use berth teardown.`);
  }
  const { kube, uid } = snapshot.cluster;

  const own = sets.filter(({ owner }) => owner.cluster.uid === uid);
  const serving = services.find(isReady);
  if (serving && own.length === 0 && !force) {
    throw new ConfigurationError(
      `Service ${fullName(serving)} is served by berth, but nothing in ${vpcId} is tagged for ${clusterName} and this cluster. ` +
        'Check --cluster-name and --vpc-id, or pass --force if the load balancers are gone.',
    );
  }

  const time = new Date(ctx.clock.now()).toISOString();
  const releaseOne = async (service: Service, set?: ResourceSet): Promise<Released['result']> => {
    const untagged = (set ? markable(set) : []).filter(({ tags }) => !(TAG.retained in tags));
    if (untagged.length === 0 && !isClaimed(service)) return 'unchanged';
    if (dryRun) return 'planned';
    // Tag first: a Service that is being deleted disappears with its finalizer, and would leave an untagged orphan.
    for (const resource of untagged) {
      await unlessGone(addTags(inventory.aws, resource, { [TAG.retained]: `released ${time}` }));
    }
    if (isClaimed(service)) await releaseService(kube, service);
    runtime.log.info('Released the Service', { key: fullName(service) });
    return 'released';
  };

  const results: Released[] = [];
  for (const each of services) {
    const service = fullName(each);
    const found = own.find((candidate) => serviceOf(candidate.owner) === service);
    if (!found && !isClaimed(each)) continue;
    const outcome = await releaseOne(each, found).then(
      (result) => ({ result }),
      (error: unknown) => ({ result: 'failed' as const, error: messageOf(error) }),
    );
    results.push({ service, resources: found?.resources ?? [], ...outcome });
  }

  return {
    services: results,
    orphans: difference(compact(own.map(({ owner }) => serviceOf(owner))), services.map(fullName)),
  };
}
