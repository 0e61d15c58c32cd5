import type { Shape } from './shape.ts';

/** Chances are in percent: of each call, of each event or message, or of each invocation. */
export interface Weather {
  crash: number;
  lostReply: number;
  error: number;
  throttle: number;
  stale: number;
  /** How long AWS takes to show something new, and how far back a stale read goes. */
  lagSeconds: number;
  mishandle: number;
  cold: number;
  /** Somebody else takes a name just before berth's create call. */
  squat: number;
  /** A request times out, and takes effect afterwards. */
  late: number;
}

export const CALM: Weather = {
  crash: 0,
  lostReply: 0,
  error: 0,
  throttle: 0,
  stale: 0,
  lagSeconds: 0,
  mishandle: 0,
  cold: 0,
  squat: 0,
  late: 0,
};

export interface CrashPoint {
  /** Counted from the history's last step, over the calls of all functions. */
  call: number;
  after: boolean;
}

/** What holds for the whole of a history. */
export interface Circumstances {
  /** Decides ids, jitter and which calls the weather hits. */
  dice: number;
  eks: boolean;
  smallPages: boolean;
  /** Target groups have room for no more targets than they need. */
  fullGroups: boolean;
  /** What `vary` changes, again and again, so that one history tries several transitions of one setting. */
  focus: keyof Shape;
  weather: Weather;
  /** Every stack's settings. */
  settings: {
    includeForeign: boolean;
    includeIngress: boolean;
    maxDeletions: number;
    rateLimitPercent: number;
  };
  crash?: CrashPoint;
}

export const PLAIN: Circumstances = {
  // These dice choose no trial, which a scripted history has no time for.
  dice: 3,
  eks: false,
  smallPages: false,
  fullGroups: false,
  focus: 'ports',
  weather: CALM,
  settings: { includeForeign: false, includeIngress: false, maxDeletions: 10, rateLimitPercent: 85 },
};
