import { withFields } from '../log.ts';
import { asFailure, type Failure } from '../model/failure.ts';
import type { Finding } from '../model/findings.ts';
import type { Hint } from '../model/hints.ts';
import { fullName, isClaimed, isWanted, parseFullName } from '../model/service.ts';
import { reconcileFormerCluster } from '../reconcile/former-cluster.ts';
import { retire } from '../reconcile/retire.ts';
import type { Budget } from '../retry.ts';
import { act } from './act.ts';
import { Removal, type Blocker } from './removal.ts';
import { accessOf, survey, type Survey, type SurveyRuntime } from './survey.ts';

export interface Cleaned {
  /** What this run deleted, with the evidence that it had. */
  removed: Finding[];
  /** What stays, as last seen. */
  findings: Finding[];
  blockers: Blocker[];
  failure?: Failure;
}

export interface Patience {
  until: number;
  onWait?: (blockers: Blocker[]) => void;
}

type Key = Pick<Hint, 'service' | 'clusterUid'>;

/** berth's keys that need a mark, retaining, or their finalizer taken off once nothing is left to delete. */
function keysForPasses({ findings, services }: Survey, removal: Removal): Key[] {
  const own = findings.filter(({ maker }) => maker === 'berth');
  const pending = own.filter(
    ({ former, fate, resources }) =>
      !former && fate.action === 'delete' && removal.remaining(resources).length > 0,
  );
  // A Service of another class may be that of a berth with another class setting.
  const unfinished = services
    .filter((each) => isClaimed(each) && (each.terminating || each.spec.type !== 'LoadBalancer'))
    .map(fullName)
    .filter((name) => !pending.some(({ service }) => service === name));
  return [
    ...own
      .filter(({ fate }) => fate.action === 'mark' || fate.action === 'retain')
      .map(({ service, former }) => ({ service, clusterUid: former?.uid })),
    ...unfinished.map((service) => ({ service })),
  ];
}

/** The half of a reconcile that removes. The half that serves would apply this run's settings, not the stack's. */
async function runPass(runtime: SurveyRuntime, budget: Budget, current: Survey, key: Key): Promise<void> {
  const { settings } = runtime;
  const { inventory, view, services } = current;
  const hint: Hint = { v: 1, ...key, scope: 'full', swept: true, correlationId: 'sweep' };
  const log = withFields(runtime.log, { key: key.service ?? 'cluster' });
  const pass = { hint, settings, inventory, log, followUps: [] };
  if (key.clusterUid) {
    return reconcileFormerCluster(pass, key.clusterUid, view?.cluster, accessOf(runtime, budget));
  }
  const name = parseFullName(key.service ?? '');
  const service = services.find((each) => fullName(each) === key.service);
  if (view && name && !(service && isWanted(service, settings))) {
    await retire({ ...pass, view }, name, service);
  }
}

/** What `berth sweep --delete` does, from a first survey on. A person runs it, so it has no brake. */
export async function clean(
  runtime: SurveyRuntime,
  budget: Budget,
  first: Survey,
  { until, onWait }: Patience,
): Promise<Cleaned> {
  const { log, settings } = runtime;
  const aws = accessOf(runtime, budget);
  const removal = new Removal(aws, log);
  const planned = new Map<string, Finding>();
  let current = first;
  let rounds = 0;
  let blockers: Blocker[] = [];
  let failure: Failure | undefined;

  const round = async (): Promise<Blocker[]> => {
    if (rounds++ > 0) current = await survey(runtime, budget);
    for (const finding of current.findings.filter(({ fate }) => fate.action === 'delete')) {
      for (const { id } of finding.resources) if (!planned.has(id)) planned.set(id, finding);
    }

    blockers = await act(
      { aws, removal, log, graceSeconds: settings.graceSeconds },
      current,
      current.findings,
    );
    for (const key of keysForPasses(current, removal)) {
      const what = key.service ? `Service ${key.service}` : 'the backend group';
      const id = [key.service ?? 'cluster', key.clusterUid ?? []].flat().join(' of ');
      blockers.push(...(await removal.once(id, what, () => runPass(runtime, budget, current, key))));
    }
    return blockers;
  };
  try {
    await removal.drain(until, round, onWait);
  } catch (error) {
    failure = asFailure(error);
  }

  const removed = [...new Set(planned.values())].map((finding) => ({
    ...finding,
    resources: finding.resources.filter(({ id }) => removal.removed.has(id) && planned.get(id) === finding),
  }));
  const findings = current.findings.map((each) => ({
    ...each,
    resources: removal.remaining(each.resources),
  }));
  const hasAny = ({ resources }: Finding): boolean => resources.length > 0;
  return {
    removed: removed.filter(hasAny),
    findings: findings.filter(hasAny),
    blockers,
    failure: failure ?? current.failure,
  };
}
