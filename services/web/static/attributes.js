import { callRpc } from "./api.js";
import { useResource } from "./ui/resource.js";

/** Returns the attributes in the vocabulary's order, or none until the server has answered. */
export const useAttributes = () =>
  useResource(() => callRpc("get_server_info"), []).data?.attributes ?? [];
