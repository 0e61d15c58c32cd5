// Turns a Service into an intent. Nothing here makes a call.
import { omit, pick } from 'es-toolkit';
import { annotationOf } from '../../annotations/read.ts';
import type { Settings } from '../../core/settings.ts';
import type { OwnerContext } from '../../engine/context.ts';
import { standsAside } from '../../model/handover.ts';
import { boundSpecs, type Facts, type Intent } from '../../model/intent.ts';
import {
  awaitsRetry,
  holdsFinalizer,
  isBoundAlone,
  isHeld,
  isWanted,
  revision,
  type Service,
} from '../../model/service.ts';
import { isRefusal, type Reported } from '../../model/status.ts';
import { isOtherInstallations } from '../../peers/other-installation.ts';
import { parseService } from './parse.ts';
import { workloadOf } from './parse-context.ts';
import { sourceRangesOf } from './source-ranges.ts';

/** A reconcile of a Service that exists. */
export type ServiceContext = OwnerContext & { readonly service: Service };

/** After `berth retry`, a refusal is forgotten, and with it the waits that had run out and the rejections that stood. */
export function reportedOf(
  service: Pick<Service, 'reported' | 'annotations' | 'retried'>,
): Reported | undefined {
  const { reported } = service;
  if (!reported || !awaitsRetry(service) || !isRefusal(reported.state)) return reported;
  return { isServing: false, state: 'Waiting', message: reported.message, ids: [] };
}

function factsOf(service: Service): Facts {
  const { hostname, bound, resourceVersion } = service;
  return {
    isClaimed: holdsFinalizer(service),
    published: hostname,
    ownHostname: bound?.alone ? undefined : hostname,
    reported: reportedOf(service),
    boundGroups: bound?.groups ?? [],
    boundTargets: bound?.targets,
    resourceVersion,
    revision: revision(service),
  };
}

const NOTHING = { errors: [], warnings: [], listeners: [], targetGroups: [] };

/** `isAlone` overrides what the Service has recorded about having an NLB beside its bound target groups. */
export function translate(service: Service, settings: Settings, isAlone = isBoundAlone(service)): Intent {
  const { handover, move, spec } = service;
  const wanted = isWanted(service, settings);
  const isOthers = isHeld(service) || isOtherInstallations(service, settings.loadBalancerClass);
  const asked = wanted ? omit(parseService(service, settings, isAlone), ['values']) : NOTHING;
  return {
    owner: { kind: 'Service', ...pick(service, ['namespace', 'name', 'uid']) },
    mode: isOthers ? 'hold' : wanted ? 'serve' : 'remove',
    ...(standsAside(move) ? { ...NOTHING, errors: asked.errors, targetGroups: boundSpecs(asked) } : asked),
    isBoundAlone: isAlone,
    workload: workloadOf(service),
    nodeRules: {
      areManaged: annotationOf(service, 'manageNodeRules') !== false,
      boundClients: sourceRangesOf(service),
      usersGroups: annotationOf(service, 'securityGroups'),
      ports: [
        spec.healthCheckNodePort ?? handover?.spec?.healthCheckNodePort,
        ...spec.ports.flatMap(({ nodePort, targetPort }) => [nodePort, targetPort]),
      ].filter((port) => typeof port === 'number'),
    },
    keepsAdopted: !!handover,
    handover: handover && pick(handover, ['loadBalancerArn']),
    move,
    facts: factsOf(service),
  };
}
