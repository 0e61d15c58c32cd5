/** Kubernetes allows 256 KiB of annotations. These shapes make a careless regular expression backtrack. */
export const HUGE = [
  ...['a', '1', '1.', '1:', 'a,', 'a=', '\\', ' ', ', ', '.k8s.aws', '200,', '1s', 'a-'].flatMap((unit) => {
    const run = unit.repeat(2 ** 18 / unit.length);
    return [run, `x${run}!`, `${run}:::/64`];
  }),
  Array.from({ length: 40_000 }, (_, index) => index + 1).join(','),
];
