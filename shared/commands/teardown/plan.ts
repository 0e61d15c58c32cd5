import { compact, uniq } from 'es-toolkit';
import { describeCluster } from '../../aws/eks.ts';
import { asFailure, ConfigurationError, hasCode, messageOf } from '../../core/failure.ts';
import type { CallContext } from '../../core/retry.ts';
import { listSome } from '../../core/text.ts';
import { describeRef } from '../../model/describe.ts';
import { fullName, isWanted } from '../../model/service.ts';
import { TAG } from '../../model/tags.ts';
import type { AwsRuntime } from '../../cluster/connect.ts';
import { weigh } from '../../orphans/read-evidence.ts';
import { doubtAboutIdentity } from '../../orphans/read-identity.ts';
import { evidenceFromCluster } from '../../orphans/read-owners.ts';
import { type Reading, weighAll, withoutSilentCluster } from '../../orphans/read-vpc.ts';
import { clustersIn } from '../../model/cluster-tags.ts';
import type { OwnerEvidence, Policy } from '../../orphans/evidence.ts';
import { afterUsers, type Finding } from '../../orphans/findings.ts';
import { balancersIn, isBerths, type ResourceSet, serviceOf } from '../../model/resources.ts';
import { mayWantLoadBalancer } from '../../orphans/unused.ts';
import { read } from '../../orphans/collect.ts';

export interface TeardownOptions {
  clusterUid?: string;
  /** Goes on although Services are live, targets are healthy, or another cluster shares the name. */
  force?: boolean;
}

/** Which of the things that have the cluster's name are this cluster's, and who can be asked about them. */
export interface TeardownScope extends TeardownOptions {
  /** A second cluster of the name, whose resources other controllers' tags cannot tell from this one's. */
  twin?: string;
  /** The uid of the cluster that has answered and is proven to have this name. */
  provenUid?: string;
  /** With its connector, a cluster that did not answer at first is not waited for again. */
  runtime: AwsRuntime;
}

export interface TeardownPlan {
  scope: TeardownScope;
  findings: Finding[];
  /** What the cluster had to say, for the person who confirms. */
  note: string;
  /** Why it must not be carried out. */
  refusal?: string;
}

/** The operator's word that the cluster is finished counts for all that no live Service uses. */
export async function decideForTeardown(
  reading: Reading,
  scope: TeardownScope,
): Promise<Reading & { findings: Finding[] }> {
  const { clusterName, includeForeign } = scope.runtime.settings;
  const { inventory, snapshot } = reading;
  const { clusterUid, provenUid, twin, force } = scope;
  const policy: Policy = {
    actor: 'teardown',
    now: inventory.aws.clock.now(),
    graceSeconds: 0,
    includeForeign,
    brake: 'none',
    force,
  };
  const proven = snapshot?.cluster.uid === clusterUid && provenUid === clusterUid ? snapshot : undefined;
  // A cluster that is not proven to have the name may well have objects of the same names, with other addresses.
  const addresses = new Set(
    reading.sets.flatMap(({ resources }) => balancersIn(resources).map(({ dnsName }) => dnsName)),
  );
  const counts = (terminating: boolean, hostnames: string[], mayWantOne = true): boolean =>
    !terminating &&
    (!!provenUid || (hostnames.length > 0 ? hostnames.some((each) => addresses.has(each)) : mayWantOne));
  const live = reading.services.filter((each) =>
    counts(each.terminating, compact([each.hostname?.toLowerCase()]), mayWantLoadBalancer(each)),
  );

  const evidenceOf = async (set: ResourceSet): Promise<OwnerEvidence> => {
    const asked = !force && (isBerths(set) ? proven : snapshot);
    const said =
      asked &&
      (await evidenceFromCluster(asked, live, set, (each) => counts(each.terminating, each.hostnames)));
    if (said && said.state === 'in-use') return said;
    if (twin && !isBerths(set)) {
      return {
        state: 'unknown',
        source: 'operator',
        text: `it may be that of the other cluster of this name (uid ${twin}); --force removes it`,
      };
    }
    // A Service that is being deleted may have asked, after the last reconcile, to have its NLB retained.
    const service =
      proven &&
      reading.services.find(
        (each) =>
          fullName(each) === serviceOf(set.owner) &&
          each.annotations[TAG.deletionPolicy]?.trim().toLowerCase() === 'retain',
      );
    return { state: 'given-up', source: 'operator', text: `${clusterName} is being torn down`, service };
  };
  const sets = reading.sets.filter((set) => !isBerths(set) || set.owner.cluster.uid === clusterUid);
  const weighed = await weighAll({ ...reading, sets, failure: undefined }, policy, async (set) =>
    weigh(inventory, set, await evidenceOf(set), policy, proven),
  );
  return { ...weighed, findings: afterUsers(weighed.findings) };
}

function chooseCluster(
  { sets }: Reading,
  name: string,
  provenUid: string | undefined,
  { clusterUid, force }: TeardownOptions,
): Pick<TeardownScope, 'clusterUid' | 'twin'> {
  const uids = uniq(compact([...sets.map(({ owner }) => owner.cluster.uid), provenUid]));
  const choices = uids.map((uid) => {
    const balancers = balancersIn(
      sets.flatMap(({ owner, resources }) => (owner.cluster.uid === uid ? resources : [])),
    );
    return `\n  ${uid}  ${uid === provenUid ? 'answers now; ' : ''}${listSome(balancers.map(describeRef), 3) || 'no load balancer'}`;
  });
  if (!clusterUid && uids.length > 1) {
    throw new ConfigurationError(
      `${uids.length} clusters share the name ${name}. Pass --cluster-uid with one of:${choices.join('')}`,
    );
  }
  if (clusterUid && uids.length > 0 && !uids.includes(clusterUid)) {
    throw new ConfigurationError(
      `Nothing is tagged with the cluster uid ${clusterUid}. The clusters named ${name} are:${choices.join('')}`,
    );
  }
  const chosen = clusterUid ?? uids[0];
  return { clusterUid: chosen, twin: force ? undefined : uids.find((each) => each !== chosen) };
}

/** A healthy target that shows the cluster to be running: one behind berth's own NLB, or an instance with its tag. */
async function signOfLife({ inventory }: Reading, findings: Finding[]): Promise<string | undefined> {
  for (const {
    owner,
    decision: { servedTarget: id },
  } of findings) {
    const tags = id?.startsWith('i-') && (await inventory.instances([id])).get(id)?.tags;
    if (id && (owner.controller === 'berth' || clustersIn(tags || {}).includes(inventory.clusterName))) {
      return id;
    }
  }
  return undefined;
}

/** Reads the VPC, and the cluster if it answers. It writes nothing. */
export async function planTeardown(
  given: AwsRuntime,
  ctx: CallContext,
  options: TeardownOptions,
): Promise<TeardownPlan> {
  const { settings } = given;
  const { clusterName, vpcId } = settings;
  const runtime = await withoutSilentCluster(given, ctx);
  const reading = await read(runtime, ctx);
  const { snapshot, services, sets, inventory } = reading;
  const [eks] = await Promise.allSettled([describeCluster(inventory.aws, clusterName)]);
  // Stryker disable next-line ConditionalExpression: a rejection has no value either
  const described = eks.status === 'fulfilled' ? eks.value : undefined;

  let { failure } = reading;
  const isTagged = sets.some(({ owner }) => snapshot && owner.cluster.uid === snapshot.cluster.uid);
  const doubt =
    snapshot &&
    !isTagged &&
    (await doubtAboutIdentity(snapshot, described).catch(
      (error: unknown) => (failure = asFailure(error)).message,
    ));
  const provenUid = doubt ? undefined : snapshot?.cluster.uid;
  const scope = {
    ...options,
    ...chooseCluster(reading, clusterName, provenUid, options),
    provenUid,
    runtime,
  };
  const { findings, failure: unread } = await decideForTeardown(reading, scope);
  if (unread) throw unread;

  const isThisOne = provenUid !== undefined && provenUid === scope.clusterUid;
  const atStake = findings.some(({ decision }) => decision.action === 'delete' || decision.servedTarget);
  const plan = (note: string, remedy?: string | false): TeardownPlan => ({
    scope,
    findings,
    note,
    refusal: remedy && !options.force ? `${note} ${remedy}` : undefined,
  });

  const users = findings.flatMap(
    ({ owner, evidence }) =>
      (owner.object &&
        !owner.exemption &&
        (owner.controller === 'berth' || settings.includeForeign) &&
        evidence.owner.state === 'in-use' &&
        (evidence.owner.service ?? evidence.owner.ingress)) ||
      [],
  );
  const live = uniq([...services.filter((each) => isThisOne && isWanted(each, settings)), ...users]).map(
    fullName,
  );
  if (live.length > 0) {
    const remedy =
      'Delete them or the cluster first, or pass --force. A running controller will make their load balancers again.';
    const kinds = users.some((each) => 'kind' in each) ? 'objects' : 'Services';
    return plan(`The cluster answers, and these ${kinds} are live: ${listSome(live)}.`, remedy);
  }
  if (isThisOne) return plan('The cluster answers, and no live Service uses any of these.');
  if (provenUid) return plan(`The cluster that answers has the uid ${provenUid}, so these are another's.`);
  if (failure && hasCode(failure, '401', '403')) {
    return plan(
      `The cluster is there, but does not say what is in use. ${failure.message}`,
      atStake && 'Or pass --force.',
    );
  }

  // A cluster that cannot be asked is not a dead cluster: a private endpoint is as silent as a deleted one.
  const silence = failure
    ? `The cluster does not answer (${failure.message})`
    : snapshot
      ? "The kubeconfig's cluster is not known to be this one"
      : `EKS has no cluster ${clusterName}`;
  const note = `${silence}, so berth cannot tell whether these are in use.`;
  const remedy =
    atStake && 'Pass a --kubeconfig or --context that reaches it, delete the cluster first, or pass --force.';
  if (described?.vpcId === vpcId && described.status !== 'DELETING') {
    return plan(`${note} EKS reports the cluster as ${described.status}.`, remedy);
  }
  const isInEks = sets.some(({ owner }) => owner.cluster.arn && owner.cluster.uid === scope.clusterUid);
  if (eks.status === 'rejected' && (isInEks || !hasCode(eks.reason, 'AccessDenied'))) {
    return plan(`${note} Nor could EKS be asked (${messageOf(eks.reason)}).`, remedy);
  }
  const alive = await signOfLife(reading, findings);
  return alive
    ? plan(`${note} Its target ${alive} is healthy, so it may still be running.`, remedy)
    : plan(note);
}
