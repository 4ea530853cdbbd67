/* Preloaded: stops the process in its next pause of a guest, once /tmp/stop-in-pause is made. */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>
#include <xenctrl.h>

int xc_domain_pause(xc_interface *xch, uint32_t domid)
{
	__typeof__(xc_domain_pause) *real = dlsym(RTLD_NEXT, "xc_domain_pause");
	int result = real(xch, domid);

	if (!unlink("/tmp/stop-in-pause"))
		raise(SIGSTOP);
	return result;
}
