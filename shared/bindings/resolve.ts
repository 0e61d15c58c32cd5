// Matches the target groups that an owner names, and those that it has recorded, with the groups that AWS has.
import { differenceBy, partition } from 'es-toolkit';
import { ANNOTATIONS } from '../annotations/annotations.ts';
import type { Settings } from '../core/settings.ts';
import { quote } from '../core/text.ts';
import type { LoadBalancer, TargetGroup } from '../model/aws.ts';
import { type Backend, backendOf, NO_PORT } from '../model/backend.ts';
import { ACCEPTS_TAG, consentFor, splitMarks } from '../model/binding.ts';
import { about, diagnostic, type Diagnostic } from '../model/diagnostic.ts';
import type { Group } from '../model/group.ts';
import { type BoundGroupSpec, boundSpecs, type Intent, isFrozen } from '../model/intent.ts';
import { backendFor, type Found, whyUnfit } from './fit.ts';

export interface Bindings {
  groups: Group[];
  /** Why some of the named groups do not work. The others still do. */
  problems: Diagnostic[];
  warnings: Diagnostic[];
}

const { name: FIELD } = ANNOTATIONS.targetGroups;

export function isCalled({ arn, name }: TargetGroup, text: string): boolean {
  return arn === text || name.toLowerCase() === text.toLowerCase();
}

export function namedTwice(group: string): Diagnostic {
  const rest = `names the target group ${group} twice. A group serves one port.`;
  return about('InvalidValue', FIELD, rest, group);
}

function lacksConsent({ arn, name, tags }: Found, intent: Intent, site: Settings): Diagnostic | undefined {
  const [wanted, actual] = [consentFor(site.clusterName, intent.owner), tags[ACCEPTS_TAG]];
  if (actual === wanted) return undefined;
  const state = intent.facts.boundGroups.some((each) => each.arn === arn)
    ? 'no longer accepts this Service, so berth has stopped changing its targets'
    : 'does not accept this Service, so berth leaves it alone';
  const present = actual === undefined ? '' : ` Its tag now says ${quote(actual)}.`;
  const message = `Target group ${name} ${state}. Its owner consents with the tag ${ACCEPTS_TAG}=${wanted}.${present}`;
  return diagnostic('NoConsent', message, FIELD, name);
}

function problemOf(
  spec: BoundGroupSpec,
  found: Found | undefined,
  intent: Intent,
  site: Settings,
): Diagnostic | undefined {
  if (!found) {
    const message = `There is no target group ${spec.group} in this account and region. Correct ${FIELD}, or create the group.`;
    return diagnostic('UnknownResource', message, FIELD, spec.group);
  }
  if (boundSpecs(intent).filter(({ group }) => isCalled(found, group)).length > 1) {
    return namedTwice(found.name);
  }
  const unfit = whyUnfit(found, spec, site);
  return unfit
    ? diagnostic('UnfitTargetGroup', `Target group ${found.name} ${unfit}.`, FIELD, found.name)
    : lacksConsent(found, intent, site);
}

/** berth fills a group that no listener names all the same, so that the group is ready when a listener does. */
function withUnused(groups: Group[], problems: Diagnostic[], known?: LoadBalancer): Bindings {
  const named = groups.filter(({ isNamed }) => isNamed);
  const [spare, needed] = partition(
    named.filter(({ front }) => !front),
    ({ backend }) => named.some((other) => other.front && other.backend.servicePort === backend.servicePort),
  );
  const unused = ({ name }: Group): Diagnostic => {
    const where = known ? ` of ${known.name}` : '';
    const message = `No load balancer forwards to target group ${name}, so it gets no traffic. Name it in a listener${where}.`;
    return diagnostic('TargetGroupUnused', message, FIELD, name);
  };
  return { groups, problems: [...problems, ...needed.map(unused)], warnings: spare.map(unused) };
}

/** `all` holds at least the groups that the owner names or has recorded. */
export function resolveBindings(
  intent: Intent,
  all: Found[],
  loadBalancers: LoadBalancer[],
  site: Settings,
): Bindings {
  const { workload, facts } = intent;
  const [groups, problems]: [Group[], Diagnostic[]] = [[], []];
  const marks = facts.boundTargets === undefined ? undefined : new Set(splitMarks(facts.boundTargets));
  const bind = (found: Found, backend: Backend, care: Group['care'], isNamed = false): void => {
    const { mixed = true, droppedAt } = facts.boundGroups.find(({ arn }) => arn === found.arn) ?? {};
    const front = loadBalancers.find(({ arn }) => found.loadBalancerArns.includes(arn));
    const progress = { mayHoldForeignTargets: mixed, droppedAt: care === 'empty' ? droppedAt : undefined };
    groups.push({
      ...found,
      source: 'bound',
      role: found.arn,
      backend,
      care,
      isNamed,
      front,
      marks,
      ...progress,
    });
  };

  /** The ports and ARNs whose entries do not work. What served them before goes on doing so. */
  const troubled = new Set<number | string>();
  for (const spec of boundSpecs(intent)) {
    const [found, [{ port }]] = [all.find((each) => isCalled(each, spec.group)), spec.ports];
    const problem = problemOf(spec, found, intent, site);
    const backend = found && backendFor(found, { ...spec, port }, spec.service);
    if (problem) {
      problems.push(problem);
      troubled.add(port).add(found?.arn ?? port);
    } else if (backend) bind(found, backend, 'fill', true);
  }

  for (const recorded of differenceBy(facts.boundGroups, groups, ({ arn }) => arn)) {
    const found = all.find(({ arn }) => arn === recorded.arn);
    if (!found) continue;
    const stays = isFrozen(intent) || troubled.has(recorded.port) || troubled.has(recorded.arn);
    // A group is emptied if the Service has given up its node port, because another Service may have that port by now.
    const backend = backendFor(found, recorded, workload);
    const portless = { ...backendOf(found, workload, recorded.port), port: NO_PORT };
    if (!lacksConsent(found, intent, site)) {
      bind(found, backend ?? portless, stays && backend ? 'fill' : 'empty');
    } else if (stays) bind(found, backend ?? portless, 'leave');
  }
  // AWS does not say which load balancer a group has left, but the owner's hostname may.
  const published = loadBalancers.find(({ dnsName }) => dnsName === facts.published);
  const sibling = groups.find(({ front }) => front)?.front;
  return withUnused(groups, problems, sibling ?? (intent.isBoundAlone ? published : undefined));
}
