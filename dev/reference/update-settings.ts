// `npm run reference`
import { mkdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { REFERENCE_FOLDER, referencePages } from './settings-pages.ts'

const pages = await referencePages()
await rm(REFERENCE_FOLDER, { recursive: true, force: true })
await mkdir(REFERENCE_FOLDER, { recursive: true })
for (const [name, text] of pages) await writeFile(join(REFERENCE_FOLDER, name), text)
