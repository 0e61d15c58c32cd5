import type { VirtualClock } from '../clock.ts';
import type { Selector } from './selectors.ts';
import { expired } from './status.ts';
import { type Change, KINDS, type Resource, type Store } from './store.ts';

const BOOKMARK_EVERY_MS = 60_000;

export interface WatchRequest {
  resource: Resource;
  selects: Selector;
  query: URLSearchParams;
  signal?: AbortSignal;
}

/** One open watch: the lines that wait for its client, and the ways in which it can end. */
export class Watch {
  #lines: string[] = [];
  #ended = false;
  #error?: Error;
  #wake = () => {};
  #stopEvents = () => {};
  #stopBookmarks = () => {};
  #cleanUp: () => void;

  constructor(store: Store, clock: VirtualClock, request: WatchRequest, onEnd: () => void) {
    const { resource, selects, query, signal } = request;
    const abort = () =>
      this.end(Object.assign(new Error('The operation was aborted'), { name: 'AbortError' }));
    const stopTimeout = clock.after(Number(query.get('timeoutSeconds') ?? 1800) * 1000, () => this.end());
    signal?.addEventListener('abort', abort);
    this.#cleanUp = () => {
      stopTimeout();
      signal?.removeEventListener('abort', abort);
      onEnd();
    };

    const from = Number(query.get('resourceVersion'));
    if (from && from < store.compactedAt) {
      this.#send('ERROR', expired());
      queueMicrotask(() => this.end());
      return;
    }
    // A version from the future, as a client holds after an etcd restore, is no error: the watch just waits.
    const listener = ({ resource: changed, version, before, object, deleted }: Change) => {
      if (changed !== resource || version <= from) return;
      const [was, is] = [before !== undefined && selects(before), !deleted && selects(object)];
      if (was || is) this.#send(was ? (is ? 'MODIFIED' : 'DELETED') : 'ADDED', object);
    };
    if (from) store.changes.forEach(listener);
    else for (const object of store.all(resource).filter(selects)) this.#send('ADDED', object);
    store.listeners.add(listener);
    this.#stopEvents = () => store.listeners.delete(listener);

    const scheduleBookmark = () => {
      this.#stopBookmarks = clock.after(BOOKMARK_EVERY_MS, () => {
        const metadata = { resourceVersion: String(store.version) };
        if (store.version >= from) this.#send('BOOKMARK', { ...KINDS[resource], metadata });
        scheduleBookmark();
      });
    };
    if (query.get('allowWatchBookmarks') === 'true') scheduleBookmark();
  }

  /** Keeps the connection open and sends nothing more. */
  hang() {
    this.#stopEvents();
    this.#stopBookmarks();
  }

  end(error?: Error) {
    if (this.#ended) return;
    this.#ended = true;
    this.#error = error;
    this.hang();
    this.#cleanUp();
    this.#wake();
  }

  async *body() {
    try {
      for (;;) {
        if (this.#error) throw this.#error;
        if (this.#lines.length > 0) {
          // Chunks end anywhere, as they do on a socket.
          const text = this.#lines.splice(0, 100).join('');
          yield text.slice(0, text.length >> 1);
          yield text.slice(text.length >> 1);
        } else if (this.#ended) return;
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
    } finally {
      this.end();
    }
  }

  #send(type: string, object: object) {
    this.#lines.push(`${JSON.stringify({ type, object })}\n`);
    this.#wake();
  }
}
