// `node --import ./dev/typescript.mjs FILE.ts` runs the sources as they are, in worker threads too.
import { register } from 'node:module'

register('./typescript-hooks.mjs', import.meta.url)
