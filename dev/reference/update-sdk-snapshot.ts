// `npm run sdk-snapshot`. Read the diff before committing it: a line that changes or goes may break a user's plugin.
import { writeFile } from 'node:fs/promises'
import { exportedTypes, SNAPSHOT_PATH } from './sdk-types.ts'

await writeFile(SNAPSHOT_PATH, exportedTypes())
