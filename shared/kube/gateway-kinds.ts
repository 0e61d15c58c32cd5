import type { V1ObjectMeta } from '@kubernetes/client-node';
import { pick } from 'es-toolkit';
import {
  type BackendRef,
  type Gateway,
  GATEWAY_GROUP,
  type GatewayClass,
  type GatewayListener,
  type GatewayRoute,
  type GatewayStatus,
  hostnameIn,
  type LabelSelector,
  type Namespace,
  type ObservedCondition,
  type ParentRef,
  type ParentStatus,
  type ReferenceGrant,
  type Versioned,
} from '../model/gateway.ts';
import type { Labels } from '../model/kubernetes.ts';
import type { Kind } from './api.ts';
import { readConditions, readObserved } from './conditions.ts';
import { berthsAnnotations } from './decode.ts';

// Gateway API's kinds, and how each is decoded. The defaults are those of the CRDs, which a manifest has not met yet.

interface Json<Spec, Status = unknown> {
  metadata?: V1ObjectMeta;
  spec?: Spec;
  status?: Status;
}

export const GATEWAY_API = `/apis/${GATEWAY_GROUP}/v1`;

function versioned(metadata: V1ObjectMeta = {}, namespace = metadata.namespace ?? 'default'): Versioned {
  return {
    namespace,
    name: metadata.name ?? '',
    uid: metadata.uid ?? '',
    resourceVersion: metadata.resourceVersion ?? '',
    generation: metadata.generation ?? 1,
    createdAt: new Date(metadata.creationTimestamp ?? 0).getTime(),
    terminating: Boolean(metadata.deletionTimestamp),
  };
}

type ClassJson = Json<
  { controllerName?: string; parametersRef?: object },
  { conditions?: ObservedCondition[] }
>;

export const GATEWAY_CLASSES: Kind<GatewayClass> = {
  api: GATEWAY_API,
  plural: 'gatewayclasses',
  decode: ({ metadata, spec, status }: ClassJson) => ({
    ...versioned(metadata, ''),
    controllerName: spec?.controllerName ?? '',
    hasParameters: !!spec?.parametersRef,
    conditions: status?.conditions ?? [],
  }),
};

interface ListenerJson extends Pick<GatewayListener, 'name' | 'port' | 'protocol' | 'hostname'> {
  tls?: { mode?: string; options?: Labels; certificateRefs?: object[] };
  allowedRoutes?: {
    namespaces?: { from?: string; selector?: LabelSelector };
    kinds?: { group?: string; kind: string }[];
  };
}

function decodeListener({
  name,
  port,
  protocol,
  hostname,
  tls,
  allowedRoutes,
}: ListenerJson): GatewayListener {
  return {
    name,
    port,
    protocol,
    hostname,
    tls: tls && {
      mode: tls.mode ?? 'Terminate',
      options: berthsAnnotations(tls.options),
      hasCertificateRefs: !!tls.certificateRefs?.length,
    },
    from: allowedRoutes?.namespaces?.from ?? 'Same',
    selector: allowedRoutes?.namespaces?.selector,
    kinds: (allowedRoutes?.kinds ?? []).map(({ group = GATEWAY_GROUP, kind }) => ({ group, kind })),
  };
}

interface GatewaySpecJson {
  gatewayClassName?: string;
  listeners?: ListenerJson[];
  addresses?: { type?: string; value?: string }[];
  infrastructure?: { annotations?: Labels; labels?: Labels; parametersRef?: object };
}

export const GATEWAYS: Kind<Gateway> = {
  api: GATEWAY_API,
  plural: 'gateways',
  decode: ({ metadata, spec = {}, status = {} }: Json<GatewaySpecJson, GatewayStatus>) => ({
    kind: 'Gateway',
    ...versioned(metadata),
    className: spec.gatewayClassName ?? '',
    annotations: berthsAnnotations({ ...metadata?.annotations, ...spec.infrastructure?.annotations }),
    labels: spec.infrastructure?.labels ?? {},
    hasParameters: !!spec.infrastructure?.parametersRef,
    hasAddresses: !!spec.addresses?.some(({ type, value }) => type !== 'Hostname' || value),
    listeners: (spec.listeners ?? []).map(decodeListener),
    status,
    hostname: hostnameIn(status),
    ...readObserved(status.conditions),
    ...pick(readConditions(status.conditions ?? []), ['reported', 'move']),
  }),
};

type RouteJson = Json<
  { parentRefs?: ParentRef[]; rules?: { backendRefs?: Partial<BackendRef>[] }[] },
  { parents?: ParentStatus[] }
>;

function routesOfKind(kind: GatewayRoute['kind']): Kind<GatewayRoute> {
  const decode = ({ metadata, spec, status }: RouteJson): GatewayRoute => {
    const route = versioned(metadata);
    const defaults = { group: '', kind: 'Service', namespace: route.namespace, name: '', port: 0, weight: 1 };
    return {
      kind,
      ...route,
      parentRefs: spec?.parentRefs ?? [],
      backendRefs: (spec?.rules?.[0]?.backendRefs ?? []).map((each) => ({ ...defaults, ...each })),
      parents: status?.parents ?? [],
    };
  };
  return { api: GATEWAY_API, plural: `${kind.toLowerCase()}s`, decode };
}

export const ROUTES: Record<GatewayRoute['kind'], Kind<GatewayRoute>> = {
  TCPRoute: routesOfKind('TCPRoute'),
  UDPRoute: routesOfKind('UDPRoute'),
  TLSRoute: routesOfKind('TLSRoute'),
};

export const REFERENCE_GRANTS: Kind<ReferenceGrant> = {
  api: GATEWAY_API,
  plural: 'referencegrants',
  decode: ({ metadata, spec }: Json<Partial<Pick<ReferenceGrant, 'from' | 'to'>>>) => ({
    ...versioned(metadata),
    from: spec?.from ?? [],
    to: spec?.to ?? [],
  }),
};

export const NAMESPACES: Kind<Namespace> = {
  api: '/api/v1',
  plural: 'namespaces',
  decode: ({ metadata }: Json<unknown>) => ({
    ...versioned(metadata, ''),
    labels: { ...metadata?.labels, 'kubernetes.io/metadata.name': metadata?.name ?? '' },
  }),
};
