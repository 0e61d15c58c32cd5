import { uncheckableUdp } from '../../shared/model/advice.ts';
import { ANNOTATIONS } from '../../shared/model/annotations.ts';
import { chooseHealthCheck } from '../../shared/model/health-check.ts';
import type { Service } from '../../shared/model/objects.ts';
import { fullName } from '../../shared/model/service.ts';
import type { Settings } from '../../shared/model/settings.ts';
import { readSpec, type Spec } from '../../shared/model/spec.ts';
import type { Manifest } from '../manifests.ts';
import { applied } from './applied.ts';
import { describeBackend } from './changes.ts';
import { differencesFromPeer, notBerths } from './peers.ts';
import { blankPlan, remarks, reportOf, type Outline, type Report, type ServicePlan } from './report.ts';
import { withoutStandIns } from './unknown.ts';

type OfflineSettings = Pick<Settings, 'loadBalancerClass' | 'defaultTags' | 'nodeHealthCheck'>;

export const INTERNAL_BY_DEFAULT = `A new NLB is internal by default. A public one needs ${ANNOTATIONS.scheme.name}: internet-facing.`;

function outlineOf(spec: Spec, { nodeHealthCheck }: OfflineSettings): Outline {
  return {
    scheme: spec.scheme ?? 'internal',
    ipAddressType: spec.values.ipAddressType ?? 'ipv4',
    targetType: spec.targetType,
    sources: spec.values.securityGroups ?? [...new Set(spec.ingress.map(({ source }) => source))],
    listeners: spec.listeners.map(({ port, protocol, attributes, group }) => ({
      port,
      protocol,
      backend: describeBackend(group),
      healthCheck: chooseHealthCheck(group.health, nodeHealthCheck, undefined).check,
      attributes: { ...attributes, ...group.attributes },
    })),
    attributes: spec.attributes,
    tags: spec.userTags,
  };
}

/** With no NLB to take the scheme from, the default decides. */
function schemeProblems({ scheme, values }: Spec): string[] {
  return values.eipAllocations && !scheme
    ? [`${ANNOTATIONS.eipAllocations.name} needs the scheme internet-facing, and the default is internal.`]
    : [];
}

/** Judges a Service of type LoadBalancer as if it had berth's class. */
function check(
  base: ServicePlan,
  service: Service,
  manifest: Manifest,
  settings: OfflineSettings,
): ServicePlan {
  const { spec, problems, warnings } = readSpec(service, settings);
  const ours = service.spec.loadBalancerClass === settings.loadBalancerClass;
  const errors = [...base.errors, ...remarks(spec ? schemeProblems(spec) : problems, manifest)];
  const outline = spec && outlineOf(spec, settings);
  const uncheckable = (outline?.listeners ?? [])
    .filter(({ protocol, healthCheck }) => protocol === 'UDP' && healthCheck.port === 'traffic-port')
    .map(({ port }) => uncheckableUdp(port));
  const differences = spec ? differencesFromPeer(service, spec, settings) : [];
  const defaulted =
    spec && !spec.scheme && !differences.some((each) => each.includes(ANNOTATIONS.scheme.name));
  return {
    ...base,
    action: errors.length > 0 ? 'refuse' : 'accept',
    outline: errors.length > 0 ? undefined : outline,
    errors,
    warnings: [...base.warnings, ...remarks(warnings, manifest), ...remarks(uncheckable)],
    differences: remarks(differences, manifest),
    notes: remarks([
      ...(ours ? [] : [notBerths(service, settings.loadBalancerClass)]),
      ...(defaulted ? [INTERNAL_BY_DEFAULT] : []),
    ]),
  };
}

function planManifest(manifest: Manifest, fallbackNamespace: string, settings: OfflineSettings): ServicePlan {
  const namespace = manifest.namespace ?? fallbackNamespace;
  const base = blankPlan(fullName({ namespace, name: manifest.name }), manifest);
  if (!manifest.object) return { ...base, action: 'refuse' };
  const { service, problems } = applied(manifest.object, namespace);
  const errors = [...base.errors, ...remarks(problems, manifest)];
  const { type } = service.spec;
  if (type === 'LoadBalancer') return check({ ...base, errors }, service, manifest, settings);
  const annotated = Object.keys(service.annotations).length > 0;
  const notes = annotated
    ? [`Its type is ${type}, so berth reads none of its load balancer annotations.`]
    : [];
  return { ...base, action: errors.length > 0 ? 'refuse' : 'skip', errors, notes: remarks(notes) };
}

/** Checks manifests with no cluster and no AWS. `namespace` is for those that name none. */
export function planOffline(manifests: Manifest[], namespace: string, settings: OfflineSettings): Report {
  const plans = manifests.map((manifest) => withoutStandIns(planManifest(manifest, namespace, settings)));
  return reportOf(plans, [], true);
}
