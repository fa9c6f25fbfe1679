/** Picks by the run. dev/test/command.ts lists the files that `npm run test:long` runs again for this. */
export const sized = <Size>(usual: Size, long: Size): Size => (process.env.PENSTOCK_LONG ? long : usual)
