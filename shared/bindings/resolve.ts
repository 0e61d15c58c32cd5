import { uniq } from 'es-toolkit';
import type { Settings } from '../core/settings.ts';
import { listSome, quote } from '../core/text.ts';
import { hasNoGroups, type LoadBalancer, type Tagged, type TargetGroup } from '../model/aws.ts';
import {
  ACCEPTS_TAG,
  type Binding,
  type BoundGroup,
  consentFor,
  isBoundAlone,
  NO_PORT,
} from '../model/binding.ts';
import type { Backend } from '../model/desired.ts';
import { type Diagnostic, diagnostic } from '../model/diagnostic.ts';
import type { Service } from '../model/kubernetes.ts';
import { namesTargetGroups } from '../model/service.ts';
import { ANNOTATIONS } from '../annotations/annotations.ts';
import { type BindingEntry, namedTwice } from '../sources/service/binding-entries.ts';
import { backendFor, whyUnfit } from './fit.ts';
import type { ParsedService } from '../sources/service/parse.ts';
import { sourceRangesOf } from '../sources/service/source-ranges.ts';

/** Matches what a Service names, and what it was bound to before, with the target groups that AWS has. */

export interface Bindings {
  groups: BoundGroup[];
  /** Why an entry of the annotation does not work. The others still do. */
  problems: Diagnostic[];
  warnings: Diagnostic[];
}

type Group = Tagged<TargetGroup>;
type Site = Pick<Settings, 'clusterName' | 'vpcId'>;

const { name: FIELD } = ANNOTATIONS.targetGroups;
export function isCalled({ arn, name }: TargetGroup, text: string): boolean {
  return arn === text || name.toLowerCase() === text.toLowerCase();
}

function lacksConsent(
  { name, tags }: Group,
  service: Service,
  { clusterName }: Site,
  wasBound: boolean,
): Diagnostic | undefined {
  const [wanted, actual] = [consentFor(clusterName, service), tags[ACCEPTS_TAG]];
  if (actual === wanted) return undefined;
  const state = wasBound
    ? 'no longer accepts this Service, so berth has stopped changing its targets'
    : 'does not accept this Service, so berth leaves it alone';
  const present = actual === undefined ? '' : ` Its tag now says ${quote(actual)}.`;
  const message = `Target group ${name} ${state}. Its owner consents with the tag ${ACCEPTS_TAG}=${wanted}.${present}`;
  return diagnostic('NoConsent', message, FIELD);
}

/** `found` holds at least the groups that the Service names or has recorded. */
export function resolveBindings(
  service: ParsedService,
  found: Group[],
  loadBalancers: LoadBalancer[],
  site: Site,
): Bindings {
  const recorded = service.bound?.groups ?? [];
  const result: Bindings = { groups: [], problems: [], warnings: [] };
  const bind = (group: Group, state: Binding['state'], backend: Backend): void => {
    const loadBalancer = loadBalancers.find(({ arn }) => group.loadBalancerArns.includes(arn));
    const { mixed = true, droppedAt } = recorded.find(({ arn }) => arn === group.arn) ?? {};
    const binding = { state, backend, mixed, loadBalancer, ...(state === 'dropped' && { droppedAt }) };
    result.groups.push({ ...group, binding });
  };

  const entries = (service.entries ?? []).map((entry) => ({
    entry,
    group: found.find((each) => isCalled(each, entry.group)),
  }));
  const problemOf = (entry: BindingEntry, group: Group | undefined): Diagnostic | undefined => {
    if (!group) {
      const message = `There is no target group ${entry.group} in this account and region. Correct ${FIELD}, or create the group.`;
      return diagnostic('UnknownResource', message, FIELD);
    }
    if (entries.filter((each) => each.group === group).length > 1) return namedTwice(group.name);
    const unfit = whyUnfit(group, entry, service, site);
    if (unfit) return diagnostic('UnfitTargetGroup', `Target group ${group.name} ${unfit}.`, FIELD);
    return lacksConsent(
      group,
      service,
      site,
      recorded.some(({ arn }) => arn === group.arn),
    );
  };
  const troubled = new Set<number | string>();
  for (const { entry, group } of entries) {
    const [{ port }] = entry.ports;
    const problem = problemOf(entry, group);
    const backend = group && backendFor(group, { ...entry, port }, service);
    if (!problem && backend) bind(group, 'named', backend);
    if (!problem) continue;
    result.problems.push(problem);
    troubled.add(port).add(group?.arn ?? port);
  }

  for (const before of recorded.filter(({ arn }) => !result.groups.some((each) => each.arn === arn))) {
    const group = found.find(({ arn }) => arn === before.arn);
    if (!group) continue;
    const backend = backendFor(group, before, service);
    const stays = !service.entries || troubled.has(before.port) || troubled.has(before.arn);
    const consents = !lacksConsent(group, service, site, true);
    // A node port that the Service has given up may be another's by now.
    const state = consents ? (stays && backend ? 'kept' : 'dropped') : 'withdrawn';
    if (consents || stays) {
      bind(group, state, backend ?? { ...group, servicePort: before.port, port: NO_PORT });
    }
  }
  return withUnused(result);
}

/** All the problems as one, since a Service that is refused gets one Warning. */
export function combinedProblem({ problems }: Bindings): Diagnostic | undefined {
  const [first] = problems;
  return first && { ...first, message: uniq(problems.map(({ message }) => message)).join(' ') };
}

/** What a Service may expect of berth, and does not get beside these groups. */
export function boundWarnings(service: Service, groups: BoundGroup[]): Diagnostic[] {
  if (!namesTargetGroups(service)) return [];
  if (!isBoundAlone(service)) {
    const message =
      `The Service keeps its own NLB and its hostname, beside the groups in ${FIELD}. ` +
      'To delete that NLB, change the type to NodePort or ClusterIP.';
    return [diagnostic('LeftAsItIs', message, FIELD)];
  }
  const unfiltered = groups.filter(({ binding }) => !hasNoGroups(binding.loadBalancer));
  if (unfiltered.length === 0 || !sourceRangesOf(service)?.length) return [];
  const message =
    `The Service's source ranges have no effect on ${listSome(unfiltered.map(({ name }) => name))}. ` +
    "Limit the clients in the load balancer's own security groups.";
  return [diagnostic('NoEffect', message, 'spec.loadBalancerSourceRanges')];
}

/** A group that no listener names is filled all the same, so that it is ready when one does. */
function withUnused({ groups, problems, warnings }: Bindings): Bindings {
  const named = groups.filter(({ binding }) => binding.state === 'named');
  for (const { name, binding } of named.filter((each) => !each.binding.loadBalancer)) {
    const hasOther = named.some(
      ({ binding: { backend, loadBalancer } }) =>
        loadBalancer && backend.servicePort === binding.backend.servicePort,
    );
    const message = `No load balancer forwards to target group ${name}, so it gets no traffic. Name it in a listener.`;
    (hasOther ? warnings : problems).push(diagnostic('TargetGroupUnused', message, FIELD));
  }
  return { groups, problems, warnings };
}
