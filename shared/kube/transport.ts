export interface KubeRequest {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  /** Path and query, already escaped. */
  path: string;
  /** JSON. A PATCH is a strategic merge patch, unless `contentType` says otherwise. */
  body?: string;
  contentType?: string;
  signal?: AbortSignal;
}

export interface KubeResponse {
  status: number;
  /** The header `Retry-After`. */
  retryAfter?: string;
  /** Text in arbitrary chunks. A watch goes on until the server ends it or the signal aborts. */
  body: AsyncIterable<string>;
}

/** One HTTP exchange with an API server. Rejects only when no answer came. */
export type Transport = (request: KubeRequest) => Promise<KubeResponse>;

export interface KubeTarget {
  server: string;
  transport: Transport;
  /** The context's own namespace, if it has one. */
  namespace?: string;
}
