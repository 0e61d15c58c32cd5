import { isProtected } from '../aws/resources.ts';
import { SECOND } from '../core/clock.ts';
import { ConfigurationError, hasCode } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import { listSome } from '../core/text.ts';
import { fullName, isWanted } from '../model/service.ts';
import { TAG } from '../model/tags.ts';
import { afterUsers, type Finding, type FindingStatus } from '../ownership/findings.ts';
import { balancersIn, describeResource, type ResourceSet } from '../ownership/resources.ts';
import { accessOf, askCluster, type CollectRuntime, readVpc, type Reply, type Vpc } from './collect.ts';
import { askEks, doubtAboutIdentity } from './identity.ts';
import { resourceSetOf } from './orphans.ts';

export interface TeardownOptions {
  clusterUid?: string;
  /** Goes on although Services are live, or another cluster shares the name. */
  force?: boolean;
}

/** Which of the things that bear the cluster's name are this cluster's. */
export interface TeardownScope {
  uid?: string;
  /** A second cluster of the name, whose resources other controllers' tags cannot tell from this one's. */
  twin?: string;
}

export interface TeardownPlan {
  scope: TeardownScope;
  findings: Finding[];
  /** What the cluster had to say, for the person who confirms. */
  note: string;
  /** Why it must not be carried out. */
  refusal?: string;
}

/** A deleted cluster's address often swallows requests. */
const ANSWER_WITHIN_MS = 15 * SECOND;

async function obstacle(
  resourceSet: ResourceSet,
  vpc: Vpc,
  includeForeign: boolean,
  twin?: string,
): Promise<[FindingStatus, string] | undefined> {
  const { maker, resources, exemption } = resourceSet;
  const balancers = balancersIn(resources);
  const remedy = 'delete the load balancer yourself, then run this again';
  if (exemption) return ['kept', exemption];
  if ((maker === 'berth' ? balancers : resources).some(({ tags }) => TAG.retained in tags)) {
    return ['kept', `it is tagged ${TAG.retained}; ${remedy}`];
  }
  if (maker === 'berth' && balancers.some(({ tags }) => tags[TAG.deletionPolicy] !== 'delete')) {
    return ['kept', `its ${TAG.deletionPolicy} is not delete; ${remedy}`];
  }
  if (await isProtected(vpc.inventory.aws, resources)) {
    return ['kept', 'deletion protection is on; switch it off, then run this again'];
  }
  if (maker === 'berth') return undefined;
  if (maker === 'auto-mode') {
    return ['kept', 'berth only reports what EKS Auto Mode made; delete it yourself'];
  }
  if (twin) {
    return ['unknown', `it may be that of the other cluster of this name (uid ${twin}); --force removes it`];
  }
  return includeForeign ? undefined : ['kept', 'another controller made it; --include-foreign removes it'];
}

/** The person who runs a teardown is its evidence. What is retained or protected stays all the same. */
export async function decideForTeardown(
  runtime: CollectRuntime,
  vpc: Vpc,
  scope: TeardownScope,
): Promise<Finding[]> {
  const { clusterName, includeForeign } = runtime.settings;
  const own = vpc.allOwned.filter(({ cluster }) => cluster.uid === scope.uid);
  const findings: Finding[] = [];
  for (const resourceSet of [...own.map((each) => resourceSetOf(each, vpc.vpcInventory)), ...vpc.foreign]) {
    const [status, why] = (await obstacle(resourceSet, vpc, includeForeign, scope.twin)) ?? [];
    findings.push(
      status && why
        ? { ...resourceSet, status, decision: { action: 'keep', why } }
        : {
            ...resourceSet,
            status: 'orphaned',
            decision: { action: 'delete', why: `${clusterName} is being torn down` },
          },
    );
  }
  return afterUsers(findings);
}

/** Asks the cluster, and whether it is the named one, without waiting long for an answer. */
async function askWithTimeout(
  runtime: CollectRuntime,
  ctx: CallContext,
  vpc: Vpc,
): Promise<Reply & { doubt?: string }> {
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(ctx.signal ? [ctx.signal] : [])]);
  void ctx.clock.sleep(ANSWER_WITHIN_MS, signal).then(() => over.abort());
  try {
    const reply = await askCluster(runtime, { ...ctx, signal }, vpc.inventory);
    const { snapshot } = reply;
    if (!snapshot || vpc.allOwned.some(({ cluster }) => cluster.uid === snapshot.cluster.uid)) return reply;
    const described = snapshot.cluster.arn
      ? await askEks(accessOf(runtime, ctx), snapshot.cluster.name)
      : undefined;
    return { ...reply, doubt: await doubtAboutIdentity(snapshot, described).catch(() => undefined) };
  } finally {
    over.abort();
  }
}

function scopeOf(
  { allOwned, vpcInventory }: Vpc,
  name: string,
  live: string | undefined,
  options: TeardownOptions,
): TeardownScope {
  const uids = [...new Set([...allOwned.map(({ cluster }) => cluster.uid), ...(live ? [live] : [])])];
  const choices = uids.map((uid) => {
    const own = allOwned.filter(({ cluster }) => cluster.uid === uid);
    const balancers = balancersIn(own.flatMap((each) => resourceSetOf(each, vpcInventory).resources)).map(
      describeResource,
    );
    return `\n  ${uid}  ${[...(uid === live ? ['answers now'] : []), listSome(balancers, 3) || 'no load balancer'].join('; ')}`;
  });
  const { clusterUid: uid = uids[0], force } = options;
  if (!options.clusterUid && uids.length > 1) {
    throw new ConfigurationError(
      `${uids.length} clusters share the name ${name}. Pass --cluster-uid with one of:${choices.join('')}`,
    );
  }
  if (uids.length > 0 && uid && !uids.includes(uid)) {
    throw new ConfigurationError(
      `Nothing is tagged with the cluster uid ${uid}. The clusters named ${name} are:${choices.join('')}`,
    );
  }
  return { uid, twin: force ? undefined : uids.find((each) => each !== uid) };
}

/** Reads the VPC, and the cluster if it answers. It writes nothing. */
export async function planTeardown(
  runtime: CollectRuntime,
  ctx: CallContext,
  options: TeardownOptions,
): Promise<TeardownPlan> {
  const { settings } = runtime;
  const vpc = await readVpc(runtime, ctx);
  const { snapshot, services, failure, doubt } = await askWithTimeout(runtime, ctx, vpc);
  const scope = scopeOf(vpc, settings.clusterName, doubt ? undefined : snapshot?.cluster.uid, options);
  const findings = await decideForTeardown(runtime, vpc, scope);
  const going = findings.filter(({ decision }) => decision.action === 'delete');
  const isThisOne = snapshot?.cluster.uid === scope.uid;
  const live = services
    .filter((each) => !each.terminating)
    .filter(
      (each) =>
        (isThisOne && isWanted(each, settings)) ||
        going.some(({ maker, service }) => service === fullName(each) && maker !== 'berth'),
    )
    .map(fullName);
  const plan = (note: string, refusal?: string): TeardownPlan => ({
    scope,
    findings,
    note,
    refusal: options.force ? undefined : refusal,
  });

  if (live.length > 0) {
    const note = `The cluster answers, and these Services are live: ${listSome(live)}.`;
    const remedy =
      'Delete them or the cluster first, or pass --force. A running controller will make their load balancers again.';
    return plan(note, `${note} ${remedy}`);
  }
  if (failure && hasCode(failure, '401', '403')) {
    const note = `The cluster is there, but does not say which Services are live. ${failure.message}`;
    return plan(note, going.length > 0 ? `${note} Or pass --force.` : undefined);
  }
  if (!snapshot && !failure) return plan(`EKS has no cluster ${settings.clusterName}.`);
  if (isThisOne && snapshot) return plan('The cluster answers, and no live Service uses any of these.');

  // A private endpoint is as silent as a deleted one.
  const described = await askEks(accessOf(runtime, ctx), settings.clusterName).catch(() => undefined);
  const alive = described?.vpcId === settings.vpcId ? ` EKS reports the cluster as ${described.status}.` : '';
  const silence = failure
    ? `The cluster does not answer (${failure.message})`
    : "The kubeconfig's cluster is not known to be this one";
  return plan(`${silence}, so berth cannot tell whether these are in use.${alive}`);
}
