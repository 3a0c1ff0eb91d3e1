export { type Management, type ManagementOptions, startManagement } from "./management.js";
