"""The add-ons that come with a kubeadm cluster. They are applied over SSH, so the API may be private."""
