import pMap from 'p-map';
import type { Clients } from '../aws/clients.ts';
import { Inventory } from '../aws/inventory.ts';
import { emptyMemory } from '../aws/memory.ts';
import { connect } from '../cluster.ts';
import { SERVICES } from '../kube/api.ts';
import type { Scheme } from '../model/cloud.ts';
import { Failure } from '../model/failure.ts';
import type { Service, ServiceName } from '../model/objects.ts';
import { fullName, holdsFinalizer, isWanted } from '../model/service.ts';
import type { Settings } from '../model/settings.ts';
import { isActive } from '../model/targets.ts';
import { paced, type Budget } from '../retry.ts';
import type { Runtime } from '../runtime.ts';
import { allHops, checksOf, hop, judge, type Check, type Hop } from './hops.ts';
import { followPath, type Path } from './path.ts';
import { View } from './view.ts';

/** How one Service stands. `berth status` and `berth validate` print this, also as JSON. */
export interface Report extends ServiceName {
  /** Whether no check failed. */
  served: boolean;
  hostname?: string;
  scheme?: Scheme;
  /** Over all of its ports, less the targets that are draining. */
  targets?: { healthy: number; total: number };
  /** The reason of its `berth/Ready` condition. */
  condition?: string;
  /** Why its path could not be followed: it is missing, is not berth's to serve, or a read failed. */
  obstacle?: 'missing' | 'foreign' | 'leaving' | 'unreadable';
  /** The failing hop that is nearest the cause. */
  broken?: Pick<Hop, 'check' | 'name'>;
  checks: Check[];
  advice: string[];
  path: Hop;
}

export interface Scope {
  /** These Services. If there are none, all the wanted ones. */
  names?: ServiceName[];
  namespace?: string;
  /** Whether to include those that berth has yet to clean up after. */
  leaving?: boolean;
}

const SERVICES_AT_ONCE = 8;

/** More than these take long enough to look like a hang. */
const MANY_SERVICES = 10;

function isLeaving(service: Service, { loadBalancerClass }: Settings): boolean {
  // A change of type wipes the class.
  return (
    holdsFinalizer(service) && (service.spec.loadBalancerClass ?? loadBalancerClass) === loadBalancerClass
  );
}

/** Unless berth refuses the Service, a failing status only reflects a fault further on. */
function brokenHop(service: Service | undefined, path: Hop): Report['broken'] {
  const [first, second] = allHops(path).filter(({ verdict }) => verdict === 'fail');
  const refused = service?.ready?.reason === 'Invalid' || service?.ready?.reason === 'Blocked';
  const broken = first === path && !refused ? (second ?? first) : first;
  return broken && { check: broken.check, name: broken.name };
}

function report({ namespace, name }: ServiceName, service: Service | undefined, path: Hop): Report {
  const checks = checksOf(path);
  const broken = brokenHop(service, path);
  return {
    namespace,
    name,
    served: !broken,
    hostname: service?.hostname,
    condition: service?.ready?.reason,
    broken,
    checks,
    advice: [],
    path,
  };
}

function obstructed(
  name: ServiceName,
  service: Service | undefined,
  obstacle: Report['obstacle'],
  why: string,
): Report {
  return { ...report(name, service, hop('status', fullName(name), judge('fail', why))), obstacle };
}

function unwanted(service: Service, settings: Settings): Report {
  const { type, loadBalancerClass = 'none' } = service.spec;
  const state = service.terminating ? 'It is being deleted.' : `Its type is ${type}.`;
  if (isLeaving(service, settings)) {
    const awaited =
      service.ready?.status === 'False' ? service.ready.message : 'berth has yet to remove its NLB.';
    return obstructed(service, service, 'leaving', `${state} ${awaited}`);
  }
  const why =
    service.terminating || type !== 'LoadBalancer'
      ? state
      : `Its class is ${loadBalancerClass}, and berth serves ${settings.loadBalancerClass}. See --load-balancer-class.`;
  return obstructed(service, service, 'foreign', why);
}

function followed(service: Service, { root, assessment: { observed, warnings } }: Path): Report {
  const { loadBalancer, targetGroups } = observed;
  const inUse = targetGroups.filter(({ loadBalancerArns }) => loadBalancerArns.length > 0);
  const targets = inUse.flatMap((group) => group.targets ?? []).filter(isActive);
  const healthy = targets.filter(({ state }) => state === 'healthy').length;
  return {
    ...report(service, service, root),
    scheme: loadBalancer?.scheme,
    targets: loadBalancer && { healthy, total: targets.length },
    advice: warnings,
  };
}

/** One fresh reading of the cluster and the VPC. It writes nothing. */
export async function reportOn(
  runtime: Runtime & { clients: Pick<Clients, 'ec2' | 'elb'> },
  budget: Budget,
  { names = [], namespace, leaving = false }: Scope = {},
): Promise<Report[]> {
  const { settings, clients } = runtime;
  const cluster = await connect(runtime, budget);
  if (!cluster) throw new Failure('blocked', `EKS has no cluster ${settings.clusterName}.`);
  // The controller draws on the same rate limit.
  const aws = { ...paced(budget), ec2: clients.ec2, elb: clients.elb, vpcId: settings.vpcId };
  const inventory = new Inventory(aws, settings.clusterName, emptyMemory(budget.clock));
  // A list of every slice needs the right to read all namespaces.
  const view = new View(settings, cluster, inventory, { bulk: names.length === 0 && !namespace });

  const inspect = async (service: Service): Promise<Report> => {
    if (!isWanted(service, settings)) return unwanted(service, settings);
    try {
      return followed(service, await followPath(view, service));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return obstructed(service, service, 'unreadable', `It could not be checked. ${error.message}`);
    }
  };
  const inspectNamed = async (name: ServiceName): Promise<Report> => {
    const service = await cluster.kube.get(SERVICES, name);
    return service ? inspect(service) : obstructed(name, undefined, 'missing', 'There is no such Service.');
  };
  if (names.length > 0) return pMap(names, inspectNamed, { concurrency: SERVICES_AT_ONCE });

  const services = (await cluster.kube.list(SERVICES, { namespace }))
    .filter((service) => isWanted(service, settings) || (leaving && isLeaving(service, settings)))
    .sort((a, b) => (fullName(a) < fullName(b) ? -1 : 1));
  if (services.length > MANY_SERVICES) {
    runtime.log.info(`Checking ${services.length} Services, at a pace that ELB allows`);
  }
  return pMap(services, inspect, { concurrency: SERVICES_AT_ONCE });
}
