import Sequencer from '@jest/test-sequencer';

/** Until Jest has timed a file, Jest takes a small file for a quick one. These files would start last and finish alone. */
const SLOW = /simulation|rights\.long|\/(eks|install|recipes|terraform)\.test/;

export default class SlowFirst extends Sequencer {
  sort(tests) {
    const isSlow = ({ path }) => Number(SLOW.test(path));
    return super.sort(tests).toSorted((a, b) => isSlow(b) - isSlow(a));
  }
}
