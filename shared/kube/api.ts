import type { V1Service } from '@kubernetes/client-node';
import { Failure } from '../core/failure.ts';
import type { CallContext } from '../core/retry.ts';
import {
  type EndpointSlice,
  type Node,
  type Pod,
  SERVICE_NAME_LABEL,
  type ServiceName,
} from '../model/kubernetes.ts';
import type { Service } from '../model/service.ts';
import { decodeNode, decodePod, decodeService, decodeSlice } from './decode.ts';
import { ApiFailure, requestJson, streamJson } from './http.ts';
import type { KubeRequest, Transport } from './transport.ts';

interface Collection {
  api: string;
  plural: string;
}

export type Kind<T> = Collection & { decode: (json: never) => T };

export const SERVICES: Kind<Service> = { api: '/api/v1', plural: 'services', decode: decodeService };
/** With the fields that `SERVICES` leaves out. */
export const WHOLE_SERVICES: Kind<V1Service> = { ...SERVICES, decode: (json: V1Service) => json };
export const NODES: Kind<Node> = { api: '/api/v1', plural: 'nodes', decode: decodeNode };
export const PODS: Kind<Pod> = { api: '/api/v1', plural: 'pods', decode: decodePod };
export const SLICES: Kind<EndpointSlice> = {
  api: '/apis/discovery.k8s.io/v1',
  plural: 'endpointslices',
  decode: decodeSlice,
};

export const MERGE_PATCH = 'application/merge-patch+json';

interface ListOptions {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  pageSize?: number;
}

type ObjectJson = { metadata?: { name?: string; uid?: string } };

interface ListJson {
  items?: never[] | null;
  metadata?: { continue?: string; resourceVersion?: string };
}

interface Change<T> {
  deleted: boolean;
  object: T;
}

type WatchEvents = AsyncIterable<{ type: string; object: never }>;

async function* changesIn<T>(kind: Kind<T>, events: WatchEvents): AsyncGenerator<Change<T>> {
  for await (const { type, object } of events) {
    if (type === 'ERROR') return;
    if (type !== 'BOOKMARK') yield { deleted: type === 'DELETED', object: kind.decode(object) };
  }
}

export function pathOf({ api, plural }: Collection, namespace?: string, name?: string): string {
  const segments = [...(namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])];
  return `${api}/${segments.map(encodeURIComponent).join('/')}`;
}

/** berth's reads from the API server. All are consistent reads: none comes from a cache. */
export class Kube {
  readonly transport: Transport;
  readonly ctx: CallContext;

  constructor(transport: Transport, ctx: CallContext) {
    this.transport = transport;
    this.ctx = ctx;
  }

  request<T>(method: KubeRequest['method'], path: string, body?: object, contentType?: string): Promise<T> {
    const request = { method, path, body: body && JSON.stringify(body), ...(contentType && { contentType }) };
    return requestJson(this.transport, this.ctx, request);
  }

  async clusterUid(): Promise<string> {
    const { metadata } = await this.request<ObjectJson>('GET', '/api/v1/namespaces/kube-system');
    if (!metadata?.uid) throw new Failure('transient', 'Kubernetes gave the kube-system namespace no uid');
    return metadata.uid;
  }

  /** Undefined only if the API server says that this very object does not exist. */
  async get<T>(kind: Kind<T>, { namespace, name }: ServiceName): Promise<T | undefined> {
    try {
      const json = await this.request<ObjectJson>('GET', pathOf(kind, namespace, name));
      if (json.metadata?.name !== name) {
        throw new Failure('transient', `Kubernetes answered with something other than ${name}`);
      }
      return kind.decode(json as never);
    } catch (error) {
      const subject = error instanceof ApiFailure && error.code === '404' ? error.subject : undefined;
      if (subject?.kind === kind.plural && subject.name === name) return undefined;
      throw error;
    }
  }

  /** Hands over each object as its page arrives, and resolves to the list's version once it is complete. */
  async each<T>(kind: Kind<T>, options: ListOptions, visit: (object: T) => void): Promise<string> {
    const { namespace, pageSize = 500, ...selectors } = options;
    const query = new URLSearchParams({ limit: String(pageSize), ...selectors });
    for (;;) {
      const path = `${pathOf(kind, namespace)}?${query.toString()}`;
      const { items, metadata } = await this.request<ListJson>('GET', path);
      if (items === undefined || !metadata?.resourceVersion) {
        const message = `Kubernetes answered with something other than a list of ${kind.plural}`;
        throw new Failure('transient', message);
      }
      for (const item of items ?? []) visit(kind.decode(item));
      if (!metadata.continue) return metadata.resourceVersion;
      query.set('continue', metadata.continue);
    }
  }

  async list<T>(kind: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    const all: T[] = [];
    await this.each(kind, options, (object) => all.push(object));
    return all;
  }

  slicesOf({ namespace, name }: ServiceName): Promise<EndpointSlice[]> {
    return this.list(SLICES, { namespace, labelSelector: `${SERVICE_NAME_LABEL}=${name}` });
  }

  /**
   * Resolves once the server has accepted the watch. The changes end when the server closes it or says that it
   * has expired, or when the context's signal aborts.
   */
  async watch<T>(kind: Kind<T>, resourceVersion: string): Promise<AsyncIterable<Change<T>>> {
    const query = new URLSearchParams({ watch: 'true', allowWatchBookmarks: 'true', resourceVersion });
    const path = `${pathOf(kind)}?${query.toString()}`;
    const { transport, ctx } = this;
    return changesIn(kind, await streamJson(transport, { method: 'GET', path, signal: ctx.signal }));
  }
}
